package storage

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// ServeHTTP implements http.Handler.
func (s *Share) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	operation, known := strings.CutPrefix(r.URL.Path, operationsPath)
	request, err := decodeShareRequest(r.URL.Query())
	if !known || err != nil || request.start < 0 || r.Method != http.MethodPost {
		http.Error(w, "not a request that this version of Sluice makes", http.StatusBadRequest)
		return
	}
	var reply shareReply
	switch operation {
	case "read":
		if err = s.read(w, request); err == nil {
			return
		}
	case "fingerprint":
		reply, err = s.fingerprint(request.file)
	case "hash":
		reply.Hashes, err = s.hashBlocks(r.Context(), request)
	case "beingwritten":
		reply.BeingWritten, err = s.beingWritten(r.Context(), request.file, time.Duration(request.end)*time.Millisecond)
	default:
		reply.Infos, err = s.answer(operation, request, r.Body)
	}
	if err != nil {
		reply = replyOfFailure(err)
		w.WriteHeader(http.StatusConflict)
	}
	_ = gob.NewEncoder(w).Encode(reply) // The client notices one that is cut short.
}

func (s *Share) answer(operation string, request shareRequest, body io.Reader) ([]Info, error) {
	location := request.file.Location
	switch operation {
	case "stat":
		info, err := s.stat(location)
		return []Info{info}, err
	case "list":
		return s.list(location)
	case "resolve":
		at, err := s.follow(location)
		root, _ := splitRoot(location)
		return []Info{{File: plan.File{Location: root + at.path}}}, err
	case "sync":
		return nil, s.sync(location)
	}
	at, err := s.entry(location)
	if err != nil {
		return nil, err
	}
	return nil, s.change(operation, at, request, body)
}

func (s *Share) fingerprint(file plan.File) (shareReply, error) {
	reader, err := s.open(file)
	if err != nil {
		return shareReply{}, err
	}
	var ends Ends
	file, err = reader.fingerprint(&ends)
	return shareReply{Infos: []Info{{File: file}}, Head: ends.Head, Tail: ends.Tail}, err
}

func (s *Share) beingWritten(ctx context.Context, file plan.File, listingAge time.Duration) (bool, error) {
	reader, err := s.open(file)
	if err != nil {
		return false, err
	}
	return reader.beingWritten(ctx, time.Now().Add(-listingAge), hasWriter)
}

func (s *Share) change(operation string, at spot, request shareRequest, body io.Reader) error {
	switch operation {
	case "create":
		file, err := at.root.OpenFile(at.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if err != nil {
			return err
		}
		return file.Close()
	case "write":
		file, err := at.root.OpenFile(at.name, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		w := &localWriter{file: file}
		_, err = io.CopyBuffer(w, body, make([]byte, transferBytes))
		return errors.Join(err, w.Close())
	case "mkdir":
		return at.root.Mkdir(at.name, 0o777)
	case "remove":
		return at.root.Remove(at.name)
	case "removeall":
		return at.root.RemoveAll(at.name)
	case "touch":
		return at.root.Chtimes(at.name, request.time, request.time)
	case "rename":
		return s.move(at, request.to, renameNew)
	case "copyaccess", "copyaccess-staging":
		return s.copyAccess(at, request.to, operation == "copyaccess-staging")
	case "exchange":
		return s.move(at, request.to, exchange)
	default:
		return errors.ErrUnsupported
	}
}

// transferBytes is the size of the reads and writes that carry a file to or from the network.
const transferBytes = 256 << 10

func (s *Share) move(from spot, destination string, rename func(int, string, int, string) error) error {
	to, err := s.entry(destination)
	if err != nil {
		return err
	}
	return from.inFolder(func(fromFolder int, fromName string) error {
		return to.inFolder(func(toFolder int, toName string) error { return rename(fromFolder, fromName, toFolder, toName) })
	})
}

func (s *Share) stat(location string) (Info, error) {
	at, err := s.follow(location)
	if err != nil {
		return Info{}, err
	}
	var found status
	err = at.inFolder(func(folder int, name string) (err error) {
		found, err = statLink(folder, name)
		return err
	})
	info := found.info(location)
	if entry, err := s.entry(location); err == nil {
		info.Link = entry.path != at.path
	}
	return info, err
}

// list gives a link that leads out of the share as one that leads nowhere.
func (s *Share) list(location string) ([]Info, error) {
	at, err := s.follow(location)
	if err != nil {
		return nil, err
	}
	folder, err := at.root.OpenFile(at.name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = folder.Close() }()
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	infos := make([]Info, 0, len(names))
	for _, name := range names {
		found, err := statLink(int(folder.Fd()), name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // Removed since the folder was read.
		}
		if err != nil {
			return nil, err
		}
		info := found.info(Join(location, name))
		if found.mode&unix.S_IFMT == unix.S_IFLNK {
			if info, err = s.stat(info.Location); err != nil {
				info = Info{File: plan.File{Location: Join(location, name)}, Mode: fs.ModeSymlink, Link: true}
			}
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (s *Share) sync(location string) error {
	at, err := s.follow(location)
	if err != nil {
		return err
	}
	file, err := at.root.OpenFile(at.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return syncAndClose(file)
}

func (s *Share) open(file plan.File) (*localReader, error) {
	fd := -1
	at, err := s.follow(file.Location)
	if err == nil {
		err = at.inFolder(func(folder int, name string) (err error) {
			fd, err = openToRead(folder, name, unix.O_NOFOLLOW)
			return err
		})
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, changed(file.Location, "moved or removed")
	}
	if err != nil {
		return nil, err
	}
	return newLocalReader(fd, file)
}

// read returns an error only if it has sent nothing. A later one cuts the reply short, and the
// client learns the cause when it asks for the rest.
func (s *Share) read(w http.ResponseWriter, request shareRequest) error {
	reader, err := s.open(request.file)
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }() // The last Read has checked the pin.
	reader.offset, reader.end = request.start, min(request.end, request.file.Size)
	size := max(0, reader.end-reader.offset)
	buffer := make([]byte, min(size, transferBytes)+1)
	n, err := reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	for err == nil {
		if _, err = w.Write(buffer[:n]); err == nil {
			n, err = reader.Read(buffer)
		}
	}
	return nil
}
