"""What a selection gives back."""
