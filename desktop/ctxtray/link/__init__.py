"""What we share with dsh through files: the connection, inbox, presence and notes."""
