# A reporter plugin, for a Katalyst or Davit agent. An eviction or QRM plugin differs in its arguments alone.
kind: reporter
image: localhost/davit-examples:0.2.0
args: [reporter]
httpPort: 9404
