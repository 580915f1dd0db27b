"""What users pass in: checks of arguments and of images, and the front end that every job shares."""
