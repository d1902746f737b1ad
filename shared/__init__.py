"""What the add-on and the backend both need. Only numpy may be imported here."""
