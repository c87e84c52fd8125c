"""The figures that explain a project, as pure functions of a decision. The dashboard and replay's report show them."""
