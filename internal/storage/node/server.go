package node

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/local"
)

// transferBytes is the size of the reads and writes that carry a file to or from the network.
const transferBytes = 256 << 10

// A Server serves an executor's shared folders to Store. It checks no credentials: mount it at ServerPath
// behind a handler that does.
type Server struct{ share *local.Share }

// NewServer opens the folders to share, which may be none.
func NewServer(folders []string) (*Server, error) {
	share, err := local.NewShare(folders)
	if err != nil {
		return nil, err
	}
	return &Server{share}, nil
}

func (s *Server) Close() error { return s.share.Close() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	operation, known := strings.CutPrefix(r.URL.Path, operationsPath)
	request, err := decodeRequest(r.URL.Query())
	if !known || err != nil || request.start < 0 || r.Method != http.MethodPost {
		http.Error(w, "not a request that this version of Sluice makes", http.StatusBadRequest)
		return
	}
	var reply shareReply
	switch operation {
	case "read":
		err = s.read(w, request)
		if err == nil {
			return
		}
	case "fingerprint", "hash", "beingwritten":
		reply, err = s.inspect(r.Context(), operation, request)
	case "list":
		reply.Infos, err = s.share.List(request.file.Location)
	case "stat":
		reply.Infos = make([]storage.Info, 1)
		reply.Infos[0], err = s.share.Stat(request.file.Location)
	case "resolve":
		reply.Infos = make([]storage.Info, 1)
		reply.Infos[0].Location, err = s.share.Resolve(request.file.Location)
	default:
		err = s.modify(operation, request, r.Body)
	}
	if err != nil {
		reply = failureReply(err)
		w.WriteHeader(http.StatusConflict)
	}
	_ = gob.NewEncoder(w).Encode(reply) // The client detects a truncated reply.
}

// inspect serves the operations that open a file but return only facts about it.
func (s *Server) inspect(ctx context.Context, operation string, request shareRequest) (reply shareReply, err error) {
	reader, err := s.share.Open(request.file)
	if err != nil {
		return reply, err
	}
	switch operation {
	case "hash":
		reply.Hashes, err = reader.HashBlocks(ctx, request.start, request.end)
	case "beingwritten":
		reply.BeingWritten, err = reader.BeingWritten(ctx, time.Now().Add(-time.Duration(request.end)*time.Millisecond))
	default:
		var ends storage.Ends
		reply.Infos = make([]storage.Info, 1)
		reply.Infos[0].File, err = reader.Fingerprint(&ends)
		reply.Head, reply.Tail = ends.Head, ends.Tail
	}
	return reply, err
}

func (s *Server) modify(operation string, request shareRequest, body io.Reader) error {
	location := request.file.Location
	switch operation {
	case "sync":
		return s.share.Sync(location)
	case "write":
		return s.share.Fill(location, body, make([]byte, transferBytes))
	case "rename":
		return s.share.Rename(location, request.to)
	case "exchange":
		return s.share.Exchange(location, request.to)
	case "copyaccess":
		return s.share.CopyPermissions(location, request.to, storage.ForResult)
	case "copyaccess-staging":
		return s.share.CopyPermissions(location, request.to, storage.ForStaging)
	}
	return s.share.InRoot(location, func(root *os.Root, name string) error {
		switch operation {
		case "create":
			file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if err != nil {
				return err
			}
			return file.Close()
		case "mkdir":
			return root.Mkdir(name, 0o777)
		case "remove":
			return root.Remove(name)
		case "removeall":
			return root.RemoveAll(name)
		case "touch":
			return root.Chtimes(name, request.time, request.time)
		}
		return errors.ErrUnsupported
	})
}

// read returns an error only if it has sent nothing yet. A later error truncates the response, and the client
// learns the cause when it requests the rest.
func (s *Server) read(w http.ResponseWriter, request shareRequest) error {
	reader, err := s.share.Open(request.file)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // The last Read has checked the pin.
	reader.SetRange(request.start, request.end)
	size := max(0, min(request.end, request.file.Size)-request.start)
	buffer := make([]byte, min(size, transferBytes)+1)
	n, err := reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	for err == nil {
		_, err = w.Write(buffer[:n])
		if err == nil {
			n, err = reader.Read(buffer)
		}
	}
	return nil
}
