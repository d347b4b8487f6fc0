"""What a real run would take on another machine, or with a finding removed."""
