# A device plugin.
kind: device
image: localhost/davit-examples:0.2.0
args: [eni, --shared=8]
httpPort: 9401
