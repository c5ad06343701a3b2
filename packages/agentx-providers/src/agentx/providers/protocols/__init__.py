"""One pure codec per wire protocol: messages to JSON, and events to a reply."""
