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

// Reading an environment variable makes no system call, so it cannot be observed. Instead, a task is assumed
// to read a variable if its name occurs in the command or in any file that the command read or ran. A false
// match only causes more work.

// A Variable is a bit flag that stands for one or more of Sluice's environment variables with the same information,
// such as SLUICE_INPUT_FILE and Hadoop's name for it.
type Variable uint8

// The variables whose values can differ between tasks that are otherwise the same.
const (
	InputFile Variable = 1 << iota
	TaskNumber
	MapCount
	JobName
	Round
	// Processors and GPUs stand for the numbers that the job asks for. The share of the slots that a task gets unasked, its
	// slot and the names of its GPUs are the engine's choice, like its executor, and any choice gives a valid result.
	Processors
	GPUs
	anyVariable = 1<<iota - 1
)

// variableNames maps each name to its Variable. Names are grouped by a part that they share, so that a text is
// scanned only a few times.
var variableNames = map[string]map[string]Variable{
	"SLUICE_":              {"INPUT_FILE": InputFile, "TASK": TaskNumber, "PARTITION": TaskNumber, "STEP": JobName, "ROUND": Round, "CPUS": Processors},
	"_NUM_THREADS":         {"": Processors}, // As in OMP_NUM_THREADS.
	"CUDA_VISIBLE_DEVICES": {"": GPUs},
	"map_input_":           {"file": InputFile, "start": InputFile, "length": InputFile},
	"mapred": {
		"uce_task_id": TaskNumber, "uce_task_partition": TaskNumber, "_task_partition": TaskNumber, "_tip_id": TaskNumber,
		"uce_job_maps": MapCount, "uce_job_name": JobName,
	},
}

const (
	maxNameBytes = 32
	// maxSearchedBytes is the size above which a file that was read, but not executed, is assumed to be data.
	maxSearchedBytes = 64 << 20
)

// VariablesIn returns the variables whose names occur in a text.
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

// VariablesUsed returns the variables whose names occur in the set's files.
func (c *Checker) VariablesUsed(set Set, shipped Shipped) (named Variable) {
	for _, file := range set.Files {
		// If Python has a compiled copy of a module, it only calls stat on the source.
		if file.State == "" || file.Use&readOrRun == 0 && filepath.Ext(file.Path) != ".py" {
			continue
		}
		path := shipped.locate(file.Path)
		state := pipes.StateOf(path, pipes.Read)
		isCode := state.Size <= maxSearchedBytes || file.Use&pipes.Executed != 0 || isZip(path)
		if isRegular(state) && isCode {
			named |= once(&c.variables, version{path, state}, func() Variable { return variablesInFile(path) })
		}
	}
	return named
}

func isZip(path string) bool {
	return slices.Contains([]string{".zip", ".jar", ".whl", ".egg", ".pyz", ".pex"}, filepath.Ext(path))
}

func variablesInFile(path string) Variable {
	file, err := os.Open(path)
	if err != nil {
		return 0 // An unreadable file names no variable, since the command could not read it either.
	}
	defer func() { _ = file.Close() }()
	named := variablesInStream(file)
	archive, err := zip.OpenReader(path) // An archive of code may have any name, and start with a #! line.
	if err != nil {
		return named
	}
	defer func() { _ = archive.Close() }()
	const maxUnpackedBytes = 1 << 30
	var unpacked uint64
	for _, member := range archive.File {
		content, err := member.Open()
		unpacked += member.UncompressedSize64
		if err != nil || unpacked > maxUnpackedBytes {
			return anyVariable
		}
		named |= variablesInStream(content)
		_ = content.Close()
	}
	return named
}

func variablesInStream(content io.Reader) (named Variable) {
	window := make([]byte, 32<<10)
	for kept := 0; ; {
		n, err := io.ReadFull(content, window[kept:])
		named |= VariablesIn(window[:kept+n])
		if err != nil {
			return named
		}
		kept = copy(window, window[len(window)-maxNameBytes:])
	}
}
