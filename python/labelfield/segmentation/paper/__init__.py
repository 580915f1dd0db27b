"""The method of Sifakis (2000), and the stages that only it uses."""
