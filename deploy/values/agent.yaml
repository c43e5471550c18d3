# A node agent that hosts reporter, eviction and QRM plugins. It needs Katalyst's CRDs.
kind: agent
image: localhost/davit-examples:0.2.0
args: [agent, --eviction, --qrm=best-effort]
httpPort: 9403
agent: {eviction: true, qrm: true}
