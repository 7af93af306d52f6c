// Package files lets the executors on launched hosts use the launching machine's files, and the stores that only it can
// reach, over a link.
//
// A job's plan keeps its plain paths, so the hosts' tasks see the same names as a local run. The launching machine lists
// the input and checks the output itself. A host may then read exactly the files that those listings found, and read and
// write the job's staging folder. Everything else is refused.
//
// The launching machine makes a Server, calls Admit for each job and serves its Handlers. A host makes a Client, and
// installs its Route with stores.Redirect.
package files

import (
	"sluice/internal/plan"
)

// The operations.
const (
	planOperation        = "plan"
	checkOutputOperation = "check output"
	statOperation        = "stat"
	readOperation        = "read"
	hashOperation        = "hash"
	writeOperation       = "write"
	mkdirOperation       = "mkdir"
	removeOperation      = "remove"
)

// transferBytes is the size of the reads and writes that carry a file.
const transferBytes = 128 << 10

// A fileRequest names a file, and for some operations a range of it.
type fileRequest struct {
	File       plan.File
	Start, End int64
	// Final is where an upload to an object store will be published, if it is staged for that.
	Final string
}

func requestFor(location string) fileRequest { return fileRequest{File: plan.File{Location: location}} }

// A planRequest holds the fields of a splitter.Planner, and the arguments of its Plan.
type planRequest struct {
	Job          string
	Stage, Slots int
	Results      map[string][]plan.File
	Feedback     []plan.File
	LastRound    *plan.Layout
	HasCache     bool
}

// A planStep is what the Server sends while it plans. Each is a call to the host's splitter.Cache, which the host
// answers with a cacheReply, until the last one brings the layout.
type planStep struct {
	Kind planStepKind
	// Source is for loadLayout and saveLayout, and Saved for saveLayout.
	Source int
	Saved  []byte
	// Sources and Sides are for reuseResult.
	Sources [][]plan.File
	Sides   [][]plan.SideFile
	// Layout and Inputs are for planned.
	Layout plan.Layout
	Inputs plan.InputVersion
}

type planStepKind int

const (
	loadLayout planStepKind = iota
	reuseResult
	saveLayout
	planned
)

type cacheReply struct {
	Saved  []byte
	Reused bool
}

// A checkStep is what the Server sends while it checks an output. Until Done is set, it asks the host about the
// dependency set that Summary describes, and the host answers with a string.
type checkStep struct {
	Summary  string
	Done     bool
	UpToDate bool
	Reason   string
}
