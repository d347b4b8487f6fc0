"""From any source's events to a `Trace`: matching the records, and mending what a tracer got wrong or lost."""
