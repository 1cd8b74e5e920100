"""The folder of the plugin. Hexrun finds it by its entry point, and never imports it."""
