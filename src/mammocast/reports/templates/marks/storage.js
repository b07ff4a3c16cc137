// A reviewer's marks in the browser's storage: for each report and image, the marks and when they last changed.
const markStorage = {
  read(report) {
    const prefix = `mammocast marks ${report} `;
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix));
    return Object.fromEntries(keys.map((key) => [key.slice(prefix.length), JSON.parse(localStorage[key])]));
  },

  // Keeps those of `records` that are newer than the stored ones.
  merge(report, records) {
    for (const [image, record] of Object.entries(records)) {
      const key = `mammocast marks ${report} ${image}`;
      if (record.changed > (JSON.parse(localStorage.getItem(key))?.changed ?? 0)) localStorage.setItem(key, JSON.stringify(record));
    }
  },
};
