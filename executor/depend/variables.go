package depend

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"

	"sluice/pipes"
)

// Reading a variable makes no system call, so it cannot be observed. Code is taken to read one if it
// names it: the command, or any file that the command read or ran. That errs towards more work.

// A Variable stands for those of Sluice's that tell a command one thing. Several may be or-ed together.
type Variable uint8

// The variables whose values can differ between tasks that are otherwise the same.
const (
	InputFile Variable = 1 << iota
	TaskNumber
	MapCount
	JobName
	Round
	anyVariable = 1<<iota - 1
)

// variableNames are the names of each, by a start that several share.
var variableNames = map[string]map[string]Variable{
	"SLUICE_":    {"INPUT_FILE": InputFile, "TASK": TaskNumber, "PARTITION": TaskNumber, "STEP": JobName, "ROUND": Round},
	"map_input_": {"file": InputFile, "start": InputFile, "length": InputFile},
	"mapred": {
		"uce_task_id": TaskNumber, "uce_task_partition": TaskNumber, "_task_partition": TaskNumber, "_tip_id": TaskNumber,
		"uce_job_maps": MapCount, "uce_job_name": JobName,
	},
}

const (
	maxNameBytes = 32
	// maxSearchedBytes is the size past which a file that was only read is taken for data.
	maxSearchedBytes = 64 << 20
)

// VariablesIn returns the variables that a text names.
func VariablesIn(text []byte) (named Variable) {
	for start, ends := range variableNames {
		for _, rest, found := bytes.Cut(text, []byte(start)); found; _, rest, found = bytes.Cut(rest, []byte(start)) {
			for end, variable := range ends {
				if bytes.HasPrefix(rest, []byte(end)) {
					named |= variable
				}
			}
		}
	}
	return named
}

// VariablesUsed returns the variables that the set's files name.
func (c *Checker) VariablesUsed(set Set, shipped Shipped) (named Variable) {
	for _, file := range set.Files {
		// Python only looks up a module's source if it has a compiled copy.
		if file.State == "" || file.Use&readOrRun == 0 && filepath.Ext(file.Path) != ".py" {
			continue
		}
		path := shipped.locate(file.Path)
		state := pipes.StateOf(path, pipes.Read)
		isCode := state.Size <= maxSearchedBytes || file.Use&pipes.Executed != 0 || isZip(path)
		if isRegular(state) && isCode {
			named |= once(&c.variables, version{path, state}, func() Variable { return namedInFile(path) })
		}
	}
	return named
}

func isZip(path string) bool {
	return slices.Contains([]string{".zip", ".jar", ".whl", ".egg", ".pyz", ".pex"}, filepath.Ext(path))
}

func namedInFile(path string) Variable {
	file, err := os.Open(path)
	if err != nil {
		return 0 // A command could not read it either.
	}
	defer func() { _ = file.Close() }()
	named := namedInStream(file)
	archive, err := zip.OpenReader(path) // An archive of code may have any name, and start with a #! line.
	if err != nil {
		return named
	}
	defer func() { _ = archive.Close() }()
	const mostUnpackedBytes = 1 << 30
	var unpacked uint64
	for _, member := range archive.File {
		content, err := member.Open()
		if unpacked += member.UncompressedSize64; err != nil || unpacked > mostUnpackedBytes {
			return anyVariable
		}
		named |= namedInStream(content)
		_ = content.Close()
	}
	return named
}

func namedInStream(content io.Reader) (named Variable) {
	window := make([]byte, 32<<10)
	for kept := 0; ; {
		n, err := io.ReadFull(content, window[kept:])
		if named |= VariablesIn(window[:kept+n]); err != nil {
			return named
		}
		kept = copy(window, window[len(window)-maxNameBytes:])
	}
}
