package wire

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Raw is a message that is already encoded, or not yet decoded.
type Raw []byte

// Katalyst's messages carry generated coding methods. grpc-go's own codec reaches those through an
// adapter that encodes each message twice, so this one calls them directly, on pooled buffers.
type gogoMessage interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
	Unmarshal([]byte) error
}

type codec struct{ encoding.CodecV2 }

var shared = codec{encoding.GetCodecV2(proto.Name)}

func init() { encoding.RegisterCodecV2(shared) }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	switch message := v.(type) {
	case Raw:
		return mem.BufferSlice{mem.SliceBuffer(message)}, nil
	case gogoMessage:
		pool := mem.DefaultBufferPool()
		buffer := pool.Get(message.Size())
		_, err := message.MarshalToSizedBuffer(*buffer)
		return mem.BufferSlice{mem.NewBuffer(buffer, pool)}, err
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	switch message := v.(type) {
	case *Raw:
		*message = data.Materialize()
		return nil
	case gogoMessage:
		buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer buffer.Free()
		return message.Unmarshal(buffer.ReadOnlyData())
	}
	return c.CodecV2.Unmarshal(data, v)
}

// Encode returns the bytes that gRPC would send for a message.
func Encode(message any) Raw { return Must(shared.Marshal(message)).Materialize() }

// Decode fills a message as gRPC would on receiving these bytes.
func (r Raw) Decode(message any) error {
	return shared.Unmarshal(mem.BufferSlice{mem.SliceBuffer(r)}, message)
}
