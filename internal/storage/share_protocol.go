package storage

import (
	"errors"
	"io/fs"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"sluice/internal/plan"
)

// SharePath is where an executor serves its Share.
const SharePath = "/share/"

// A request is a POST to operationsPath and an operation's name, with its arguments in the query.
// The reply to "read" is the bytes, and the request of "write" holds them. Any other reply, and one
// with a status but 200, is a shareReply in gob, which unlike JSON keeps any bytes in a name.
const operationsPath = SharePath + "v1/"

type shareRequest struct {
	// file has the whole node:// location, and to is the other one of a rename.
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

func decodeShareRequest(query url.Values) (r shareRequest, err error) {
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
	Infos []Info
	// Head and Tail go with a fingerprint.
	Head, Tail   []byte
	BeingWritten bool
	Hashes       []byte
	// Failure is a message, and Kind the name in errorKinds of what it matches, if anything.
	Failure, Kind string
}

// errorKinds are the errors that callers tell apart. A full disk is not one: it is not the caller's.
var errorKinds = map[string]error{
	"missing": fs.ErrNotExist, "exists": fs.ErrExist, "denied": fs.ErrPermission, "changed": ErrChanged,
	"unsupported": errors.ErrUnsupported, "too long": syscall.ENAMETOOLONG,
}

func replyOfFailure(err error) shareReply {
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

// A kindedError has a message of its own, and matches a general error.
type kindedError struct {
	message string
	kind    error
}

func (e kindedError) Error() string { return e.message }

func (e kindedError) Unwrap() error { return e.kind }
