"""The web page and JSON API of `concrete app`. All computation is delegated to `concrete_lab`."""
