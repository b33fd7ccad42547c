"""Downloads of public data sets: resumable, checked, and with their licences kept."""
