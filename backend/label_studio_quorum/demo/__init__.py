"""A real Label Studio on loopback, a project of sounds and a simulated team. The demo and the tests run on these."""
