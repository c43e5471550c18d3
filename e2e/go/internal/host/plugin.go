package host

import (
	"context"
	"log"
	"path"
	"sync"
	"time"

	"google.golang.org/grpc"

	"davit.io/e2e/internal/wire"
)

// Longer than any real host allows, so that a slow answer is measured and not lost.
const deadline = time.Minute

// Method is one RPC, with a way to make a sample request and an empty answer.
type Method struct {
	fullName string
	stream   bool
	request  func(argument string) any
	answer   func() any
}

func (m Method) name() string { return path.Base(m.fullName) }

// Unary describes a call with one answer.
func Unary[Answer any](fullName string, request func(string) any) Method {
	return Method{fullName: fullName, request: request, answer: func() any { return new(Answer) }}
}

// Streaming describes a call with an empty request and a stream of answers.
func Streaming[Answer any](fullName string) Method {
	m := Unary[Answer](fullName, Empty)
	m.stream = true
	return m
}

// Empty makes a request with no fields.
func Empty(string) any { return wire.Raw{} }

// Plugin is a connection to one socket.
type Plugin struct {
	client    *grpc.ClientConn
	methods   []Method
	registrar *Plugin
	called    sync.Map
}

func connect(socket string, methods []Method) (*Plugin, error) {
	client, err := dial(socket)
	return &Plugin{client: client, methods: methods}, err
}

func (p *Plugin) close() {
	if p != nil {
		_ = p.client.Close()
		p.registrar.close()
	}
}

// method finds an RPC of the plugin or its registrar, and the connection that takes it.
func (p *Plugin) method(name string) (*Plugin, Method) {
	if p == nil {
		log.Fatalf("no registered plugin has the method %s", name)
	}
	for _, m := range p.methods {
		if m.name() == name {
			return p, m
		}
	}
	return p.registrar.method(name)
}

func (p *Plugin) methodNames() (names []string) {
	if p == nil {
		return nil
	}
	for _, m := range p.methods {
		names = append(names, m.name())
	}
	return append(p.registrar.methodNames(), names...)
}

// Ask makes a call that is part of registration.
func (p *Plugin) Ask(name string, answer any) error {
	_, m := p.method(name)
	raw, _, err := p.call(m, wire.Encode(m.request("")))
	if err != nil {
		return err
	}
	return raw.Decode(answer)
}

// call returns the answer, or the first message of a stream, and how long it took to come.
func (p *Plugin) call(m Method, request wire.Raw) (answer wire.Raw, took time.Duration, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	start := time.Now()
	if m.stream {
		var stream grpc.ClientStream
		if stream, err = p.open(ctx, m); err == nil {
			err = stream.RecvMsg(&answer)
		}
	} else {
		err = p.client.Invoke(ctx, m.fullName, request, &answer)
	}
	took = time.Since(start)
	p.noteCall(m, took)
	return answer, took, err
}

// Follow hands over each message of a stream until it ends.
func Follow[Message any](p *Plugin, name string, received func(*Message)) error {
	_, m := p.method(name)
	start := time.Now()
	stream, err := p.open(context.Background(), m)
	if err != nil {
		return err
	}
	go func() {
		for message := new(Message); stream.RecvMsg(message) == nil; message = new(Message) {
			took := time.Since(start)
			received(message)
			p.noteCall(m, took)
		}
	}()
	return nil
}

func (p *Plugin) open(ctx context.Context, m Method) (grpc.ClientStream, error) {
	stream, err := p.client.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, m.fullName)
	if err != nil {
		return nil, err
	}
	return stream, stream.SendMsg(wire.Raw{})
}

func (p *Plugin) noteCall(m Method, took time.Duration) {
	if _, before := p.called.LoadOrStore(m.fullName, true); !before {
		wire.Say("first", m.name(), took.Nanoseconds())
	}
}
