"""The HTTP side: pages, STOW-RS, our own API and Ark's."""
