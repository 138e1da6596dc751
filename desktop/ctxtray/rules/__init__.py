"""Pure decisions. Nothing here touches a file or a clock."""
