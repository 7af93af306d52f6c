package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Besides the last stage's parts, an output may hold extra files: the parts of stages with Publish, and the files that
// tasks wrote to $SLUICE_OUTPUT_DIR.

// A PartKind says where a file of an output comes from. It is empty for a stage's own result.
type PartKind string

// The kinds of extra file.
const (
	PublishedPart PartKind = "published"
	TaskFile      PartKind = "file"
)

// Limits on TaskFiles. Their names travel in messages and stay in the coordinator's memory.
const (
	MaxFilesPerTask = 10_000
	MaxFilesPerJob  = 100_000
	// MaxFileNameBytes leaves room for the output's own path in S3's limit of 1,024 bytes.
	MaxFileNameBytes = 512
)

// FileNameAdvice says how to avoid a conflict between TaskFiles.
const FileNameAdvice = "put $SLUICE_TASK in the file's name, and also $SLUICE_STEP or $SLUICE_ROUND if several steps or rounds write such files; " +
	"or write it from a reducer, with reducers = 1"

// IsTaskFile reports whether a task wrote the file to $SLUICE_OUTPUT_DIR.
func (p Part) IsTaskFile() bool { return p.Kind == TaskFile }

// IsResult reports whether a staged file is part of its stage's result, which later stages read.
func (p Part) IsResult() bool { return p.Kind == "" && !strings.HasPrefix(p.Name, SkippedFolder) }

// NameConflict describes why some files cannot share one output, and what to do. It returns "" if they can.
func NameConflict(parts []Part) (problem, advice string) {
	if !slices.ContainsFunc(parts, func(part Part) bool { return part.Kind != "" }) {
		return "", ""
	}
	kinds, published := make(map[string]PartKind, len(parts)), map[string]bool{}
	for _, part := range parts {
		if part.Kind == PublishedPart {
			folder, _, _ := strings.Cut(part.Name, "/")
			published[folder] = true
		}
		other, taken := kinds[part.Name]
		switch {
		case taken && part.IsTaskFile() && other == TaskFile:
			return fmt.Sprintf("two tasks wrote $SLUICE_OUTPUT_DIR/%s", part.Name), FileNameAdvice
		case taken && (part.IsTaskFile() || other == TaskFile):
			return fmt.Sprintf("$SLUICE_OUTPUT_DIR/%s has the name of one of the job's parts", part.Name), "give the file another name"
		}
		kinds[part.Name] = part.Kind
	}
	for _, part := range parts {
		for folder := path.Dir(part.Name); folder != "." && folder != "/"; folder = path.Dir(folder) {
			if part.Kind == "" && published[folder] {
				return fmt.Sprintf("the last step writes to %s/, which publish also names", folder), "choose a name for publish that is not a value of the first field"
			}
			if _, isFile := kinds[folder]; isFile {
				return fmt.Sprintf("%s would be both a file of the output and the folder of %s", folder, part.Name), "use another name in $SLUICE_OUTPUT_DIR"
			}
		}
	}
	return "", ""
}
