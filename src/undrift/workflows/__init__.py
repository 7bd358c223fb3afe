"""One module for each verb, and a package for each kind of step that verbs share."""
