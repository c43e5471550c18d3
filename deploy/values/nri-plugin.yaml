# An NRI plugin.
kind: nri
image: localhost/davit-examples:0.2.0
args: [nri-annotations]
httpPort: 9405
