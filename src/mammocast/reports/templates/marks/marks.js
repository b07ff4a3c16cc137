// The marks of one report, kept up to date between its pages.
// Firefox gives each file on disk a storage of its own, so pages also keep their marks in a page that all embed.
class Marks {
  // `relay` is the address of that page. `onChange` is called whenever marks have been read or changed.
  constructor(relay, onChange) {
    Object.assign(this, { report: new URL(".", new URL(relay, location)).href, onChange, records: {}, error: "" });
    this.receive({});
    addEventListener("storage", () => this.receive({}));
    addEventListener("pageshow", (event) => event.persisted && (this.receive({}), this.send({})));
    if (location.protocol !== "file:") return;
    this.relay = element("iframe", { src: relay, hidden: true, onload: () => this.send(this.records) });
    addEventListener("message", ({ source, data }) => source === this.relay.contentWindow && this.receive(data.records, data.error));
    document.body.append(this.relay);
  }

  of(image) { return this.records[image]?.marks ?? []; }

  set(image, marks) {
    // A clock that was put back must not undo a change.
    const record = { marks, changed: Math.max(Date.now(), (this.records[image]?.changed ?? 0) + 1) };
    this.records[image] = record;
    this.guarded(() => markStorage.merge(this.report, { [image]: record }));
    this.send({ [image]: record });
    this.onChange(this);
  }

  send(records) { this.relay?.contentWindow?.postMessage(records, "*"); }

  receive(relayed, error) {
    const before = JSON.stringify([this.records, this.error]);
    this.error ||= error ?? "";
    this.guarded(() => this.take(markStorage.read(this.report)));
    this.take(relayed);
    if (JSON.stringify([this.records, this.error]) !== before) this.onChange(this);
  }

  take(records) {
    for (const [image, record] of Object.entries(records)) {
      if (record.changed > (this.records[image]?.changed ?? 0)) this.records[image] = record;
    }
  }

  guarded(action) {
    try {
      action();
    } catch (error) {
      this.error = error.message;
    }
  }
}
