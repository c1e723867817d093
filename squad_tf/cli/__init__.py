"""The squad-tf command: parse flags, call the library, print."""
