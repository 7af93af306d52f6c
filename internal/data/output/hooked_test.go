package output

import (
	"context"
	"errors"
	"iter"
	"sync"

	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A hooked store calls a function before each operation that changes it, and fails if that does.
type hooked struct {
	storage.Store
	noExchange bool
	mu         sync.Mutex
	steps      int
	before     func(step int) error
}

// wrapped is the hooked store, as an ObjectStore if the inner store is one.
func (h *hooked) wrapped() storage.Store {
	if objects, ok := h.Store.(storage.ObjectStore); ok {
		return hookedObjects{h, objects}
	}
	return h
}

func (h *hooked) do(operation func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steps++
	if err := h.before(h.steps); err != nil {
		return err
	}
	return operation()
}

func (h *hooked) List(ctx context.Context, at string, want storage.Filter) iter.Seq2[storage.Info, error] {
	if err := h.do(func() error { return nil }); err != nil {
		return func(yield func(storage.Info, error) bool) { yield(storage.Info{}, err) }
	}
	return h.Store.List(ctx, at, want)
}

func (h *hooked) Create(ctx context.Context, at string) (w storage.Writer, err error) {
	err = h.do(func() error { w, err = h.Store.Create(ctx, at); return err })
	return hookedWriter{w, h}, err
}

func (h *hooked) Mkdir(ctx context.Context, at string) error {
	return h.do(func() error { return h.Store.Mkdir(ctx, at) })
}

func (h *hooked) Rename(ctx context.Context, from, to string) error {
	return h.do(func() error { return h.Store.Rename(ctx, from, to) })
}

func (h *hooked) Exchange(ctx context.Context, a, b string) error {
	if h.noExchange {
		return errors.ErrUnsupported
	}
	return h.do(func() error { return h.Store.Exchange(ctx, a, b) })
}

func (h *hooked) Remove(ctx context.Context, at string) error {
	return h.do(func() error { return h.Store.Remove(ctx, at) })
}

func (h *hooked) RemoveAll(ctx context.Context, at string) error {
	return h.do(func() error { return h.Store.RemoveAll(ctx, at) })
}

type hookedWriter struct {
	storage.Writer
	store *hooked
}

func (w hookedWriter) Close() error { return w.store.do(w.Writer.Close) }

func (w hookedWriter) Discard() {
	_ = w.store.do(func() error { w.Writer.Discard(); return nil })
}

type hookedObjects struct {
	*hooked
	objects storage.ObjectStore
}

func (h hookedObjects) Stage(ctx context.Context, staged, final string) (storage.Writer, error) {
	return h.objects.Stage(ctx, staged, final)
}

func (h hookedObjects) Prepare(ctx context.Context, staged, final string, size int64) (func(context.Context) error, error) {
	publish, err := h.objects.Prepare(ctx, staged, final, size)
	return func(ctx context.Context) error { return h.do(func() error { return publish(ctx) }) }, err
}

func (h hookedObjects) RemoveVersion(ctx context.Context, file plan.File) error {
	return h.do(func() error { return h.objects.RemoveVersion(ctx, file) })
}

func (h hookedObjects) CheckPublish(ctx context.Context, staged plan.File, final string) error {
	return h.objects.CheckPublish(ctx, staged, final)
}
