package node

import (
	"errors"
	"io/fs"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"sluice/internal/storage"

	"sluice/internal/plan"
)

// ServerPath is the URL path at which an executor mounts its Server.
const ServerPath = "/share/"

// A request is a POST to operationsPath plus an operation's name, with its arguments in the query. File
// content travels as the body of a "write" request and of a "read" response. Every other response body,
// including a failure's (status 409), is a gob-encoded shareReply. Gob is used because JSON cannot carry file
// names that are not UTF-8.
const operationsPath = ServerPath + "v1/"

type shareRequest struct {
	// file.Location is the full node:// URL, and to is the destination of a rename.
	file       plan.File
	to         string
	start, end int64
	time       time.Time
}

func (r shareRequest) encode() string {
	number := func(n int64) []string { return []string{strconv.FormatInt(n, 10)} }
	return url.Values{
		"at": {r.file.Location}, "size": number(r.file.Size), "pin": {r.file.Pin}, "to": {r.to},
		"start": number(r.start), "end": number(r.end), "time": number(r.time.UnixMilli()),
	}.Encode()
}

func decodeRequest(query url.Values) (r shareRequest, err error) {
	number := func(name string) int64 {
		n, bad := strconv.ParseInt(query.Get(name), 10, 64)
		err = errors.Join(err, bad)
		return n
	}
	r = shareRequest{
		file: plan.File{Location: query.Get("at"), Size: number("size"), Pin: query.Get("pin")}, to: query.Get("to"),
		start: number("start"), end: number("end"), time: time.UnixMilli(number("time")),
	}
	return r, err
}

type shareReply struct {
	Infos []storage.Info
	// Head and Tail are set by "fingerprint".
	Head, Tail   []byte
	BeingWritten bool
	Hashes       []byte
	// Failure is an error's message, and Kind is its key in errorKinds, if it has one.
	Failure, Kind string
}

// errorKinds are the errors that keep their identity across the network. ENOSPC is left out on purpose: the
// caller would conclude that its own disk is full.
var errorKinds = map[string]error{
	"missing": fs.ErrNotExist, "exists": fs.ErrExist, "denied": fs.ErrPermission, "changed": storage.ErrChanged,
	"unsupported": errors.ErrUnsupported, "too long": syscall.ENAMETOOLONG,
}

func failureReply(err error) shareReply {
	reply := shareReply{Failure: err.Error()}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		reply.Failure = errno.Error() // The client knows the operation and the location.
	}
	for name, kind := range errorKinds {
		if errors.Is(err, kind) {
			reply.Kind = name
		}
	}
	return reply
}
