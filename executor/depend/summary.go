package depend

import (
	"bytes"
	"cmp"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/flate"

	"sluice/pipes"
)

// A Summary is the form of a Set that is stored in an output's manifest. Anyone who can read the output can read the
// manifest, so a Summary lists the names of the files, programs and variables, but not their individual states. It has
// just two hashes: one of the shipped files' states, and one of the host's. A later run recomputes both for the same
// names, and compares.
type Summary struct {
	// Files have no State.
	Files     []File   `json:"files,omitempty"`
	Programs  []string `json:"programs,omitempty"`
	Variables []string `json:"variables,omitempty"`
	JobPath   string   `json:"job_path,omitempty"`
	Shipped   string   `json:"shipped,omitempty"`
	Host      string   `json:"host,omitempty"`
	// Unknown says why the commands may give another result even if nothing here has changed.
	Unknown string `json:"unknown,omitempty"`
}

const (
	// secretRounds is how often a hash is repeated if it covers a pass_env variable, to slow down guessing a password
	// from a Summary.
	secretRounds = 50_000
	// maxSummaryBytes bounds what a damaged manifest can make a listing decompress.
	maxSummaryBytes = 64 << 20
)

// Summarize returns a Set's Summary as compressed text.
func Summarize(set Set) string {
	summary := Summary{Unknown: set.Unknown}
	if set.Network {
		summary.Unknown = "its commands used the network"
	}
	if summary.Unknown == "" {
		summary = Summary{
			Programs: slices.Sorted(maps.Keys(set.Programs)), Variables: slices.Sorted(maps.Keys(set.Variables)), JobPath: set.JobPath,
			Files: slices.Clone(set.Files), Shipped: set.shippedHash(), Host: set.hostHash(),
		}
		for i := range summary.Files {
			summary.Files[i].State = ""
		}
	}
	text, _ := json.Marshal(summary) // It is plain data.
	var packed bytes.Buffer
	_ = flate.StatelessDeflate(&packed, text, true, nil) // Writing to a buffer cannot fail.
	return base64.RawStdEncoding.EncodeToString(packed.Bytes())
}

// ParseSummary reads the result of Summarize. For damaged text, it returns a Summary whose Unknown says so.
func ParseSummary(text string) (summary Summary) {
	packed, err := base64.RawStdEncoding.DecodeString(text)
	if cmp.Or(err, json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxSummaryBytes)).Decode(&summary)) != nil {
		return Summary{Unknown: "the record of what its commands read is damaged"}
	}
	return summary
}

// ShippedMatches reports whether the shipped files that a Summary names are unchanged.
func (c *Checker) ShippedMatches(summary Summary, shipped Shipped) bool {
	return Set{Files: c.describeAll(summary.Files, shipped, false), VirtualEnv: shipped.VirtualEnv}.shippedHash() == summary.Shipped
}

// HostMatches reports whether this machine's files, programs and variables are as a Summary recorded them.
func (c *Checker) HostMatches(summary Summary) bool {
	now := Set{Files: c.describeAll(summary.Files, Shipped{}, true), JobPath: summary.JobPath, Programs: map[string]string{}, Variables: map[string]string{}}
	for _, name := range summary.Programs {
		now.Programs[name] = findProgram(name, now.searchPath())
	}
	for _, name := range summary.Variables {
		now.Variables[name] = hashOfVariable(name)
	}
	return now.hostHash() == summary.Host
}

// describeAll returns either the shipped files or the host's, each with its present State.
func (c *Checker) describeAll(files []File, shipped Shipped, onHost bool) []File {
	files = selectFiles(files, onHost)
	for i, file := range files {
		path := shipped.locate(file.Path)
		files[i].State, _ = c.describe(path, file, pipes.StateOf(path, file.Use))
	}
	return files
}

func selectFiles(files []File, onHost bool) (selected []File) {
	for _, file := range files {
		if filepath.IsAbs(file.Path) == onHost {
			selected = append(selected, file)
		}
	}
	return selected
}

func (s Set) shippedHash() string {
	return hashSet(Set{Files: selectFiles(s.Files, false), VirtualEnv: s.VirtualEnv}, 1)
}

func (s Set) hostHash() string {
	rounds := 1
	if len(s.Variables) > 1 { // Every Set includes HOME, which is no secret. Any further variable may be one.
		rounds = secretRounds
	}
	return hashSet(Set{Files: selectFiles(s.Files, true), Programs: s.Programs, Variables: s.Variables}, rounds)
}

func hashSet(set Set, rounds int) string {
	text, _ := json.Marshal(set)                                                               // It is plain data.
	hash, _ := pbkdf2.Key(sha256.New, string(text), []byte("sluice dependencies"), rounds, 16) // The lengths are valid.
	return hex.EncodeToString(hash)
}
