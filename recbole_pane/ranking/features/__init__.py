"""What a catalogue's features say of its items, rated or not."""
