package wire

import (
	"sync"

	"google.golang.org/grpc"
)

// Latest holds a snapshot and streams each newer one. A slow reader skips to the newest.
type Latest[T any] struct {
	mutex   sync.Mutex
	value   *T
	changed chan struct{}
}

// Set replaces the snapshot, which must not be changed afterwards.
func (l *Latest[T]) Set(value *T) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.changed != nil {
		close(l.changed)
	}
	l.value, l.changed = value, make(chan struct{})
}

// Get returns the snapshot and a channel that is closed when there is a newer one.
func (l *Latest[T]) Get() (*T, <-chan struct{}) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.value, l.changed
}

// Stream sends snapshots until the reader leaves.
func (l *Latest[T]) Stream(stream grpc.ServerStream) error {
	for {
		value, changed := l.Get()
		if err := stream.SendMsg(value); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}
