kind: ${kind}
image: localhost/${artifactId}:${version}
#if($kind == "dra")
dra: {drivers: [dra.example.com]}
#elseif($kind == "agent")
agent: {reporters: true, eviction: true}
#end
