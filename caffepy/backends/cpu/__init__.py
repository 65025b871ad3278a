"""The compiled CPU back end. docs/architecture.md explains how its parts fit together."""
