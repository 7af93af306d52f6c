package files

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"sluice/internal/cluster/launch/link"
	"sluice/internal/data/input/unpack"
	"sluice/internal/storage"
	"sluice/internal/storage/stores"
)

// A Server serves the launching machine's files. Set its exported fields before any call. It must not be copied.
type Server struct {
	// Staging returns the staging folder of a job, or "" if it has none at the moment.
	Staging func(jobID string) string
	// Unpacking is what listings may use to look into archives.
	Unpacking unpack.Resources

	// Both map a job's ID to its *grant. grants also has the jobs that are not yet admitted, or have ended.
	grants, admitted sync.Map
}

// Handlers returns the operations that a Client calls.
func (s *Server) Handlers() link.Handlers {
	return link.Handlers{
		planOperation:        link.Handle(s.plan),
		checkOutputOperation: link.Handle(s.checkOutput),
		statOperation:        s.reading(stat),
		readOperation:        s.reading(read),
		hashOperation:        s.reading(hash),
		writeOperation:       s.writing(write),
		mkdirOperation: s.writing(func(ctx context.Context, store storage.Store, request fileRequest, _ *link.Call) error {
			return store.Mkdir(ctx, request.File.Location)
		}),
		removeOperation: s.writing(func(ctx context.Context, store storage.Store, request fileRequest, _ *link.Call) error {
			return store.RemoveAll(ctx, request.File.Location)
		}),
	}
}

// A fileOperation serves a request that has been allowed.
type fileOperation func(context.Context, storage.Store, fileRequest, *link.Call) error

func (s *Server) reading(operation fileOperation) link.Handler {
	return link.Handle(func(ctx context.Context, request fileRequest, call *link.Call) error {
		if err := s.checkRead(request.File); err != nil {
			return err
		}
		return operation.run(ctx, request, call)
	})
}

func (s *Server) writing(operation fileOperation) link.Handler {
	return link.Handle(func(ctx context.Context, request fileRequest, call *link.Call) error {
		ctx, err := s.checkWrite(ctx, request)
		if err != nil {
			return err
		}
		return operation.run(ctx, request, call)
	})
}

func (o fileOperation) run(ctx context.Context, request fileRequest, call *link.Call) error {
	store, err := stores.For(request.File.Location)
	if err != nil {
		return err
	}
	return o(ctx, store, request, call)
}

func stat(ctx context.Context, store storage.Store, request fileRequest, call *link.Call) error {
	info, err := store.Stat(ctx, request.File.Location)
	if err != nil {
		return err
	}
	return call.Send(info)
}

var buffers = sync.Pool{New: func() any { return new([transferBytes]byte) }}

func copyFile(to io.Writer, from io.Reader) error {
	buffer := buffers.Get().(*[transferBytes]byte)
	defer buffers.Put(buffer)
	_, err := io.CopyBuffer(to, from, buffer[:])
	return err
}

func read(ctx context.Context, store storage.Store, request fileRequest, call *link.Call) error {
	r, err := store.Open(ctx, request.File, max(request.Start, 0), request.End)
	if err != nil {
		return err
	}
	err = copyFile(call, r)
	return cmp.Or(r.Close(), err)
}

func hash(ctx context.Context, store storage.Store, request fileRequest, call *link.Call) error {
	hasher, ok := store.(storage.Hasher)
	if !ok {
		return errors.ErrUnsupported
	}
	hashes, err := hasher.HashBlocks(ctx, request.File, max(request.Start, 0), request.End)
	if err != nil {
		return err
	}
	return call.Send(hashes)
}

// write keeps a file only if the host has said that it is complete.
func write(ctx context.Context, store storage.Store, request fileRequest, call *link.Call) (err error) {
	var w storage.Writer
	if objects, ok := store.(storage.ObjectStore); ok && request.Final != "" {
		w, err = objects.Stage(ctx, request.File.Location, request.Final)
	} else {
		w, err = store.Create(ctx, request.File.Location)
	}
	if err != nil {
		return err
	}
	if err = copyFile(w, call); err == nil {
		err = w.Close()
	}
	if err != nil {
		w.Discard()
	}
	return err
}
