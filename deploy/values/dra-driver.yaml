# A DRA driver.
kind: dra
image: localhost/davit-examples:0.2.0
args: [dra-driver]
httpPort: 9402
dra: {drivers: [dra.example.com]}
