package input

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"sluice/internal/data/input/filename"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// DescribeInJob is Describe, but names the parts of an earlier step by that step, since their staging paths mean nothing to
// a user.
func DescribeInJob(job *plan.Job, stage, round int, split plan.Split) string {
	if !split.FromStage {
		return Describe(split, job.Folder)
	}
	source := job.Stages[stage].Sources[split.Source]
	var names []string
	for _, input := range source.Inputs {
		if input.Stage != "" {
			names = append(names, "step:"+input.Stage)
		}
	}
	if source.Feedback && round > 1 {
		names = []string{fmt.Sprintf("round %d's output", round-1)}
	}
	split.Pieces = slices.Clone(split.Pieces)
	for i := range split.Pieces {
		file := &split.Pieces[i].File
		file.Location = storage.Name(file.Location)
		if number, isStaged := strings.CutPrefix(file.Location, "staged-"); isStaged {
			file.Location = "part-" + number
		}
	}
	return strings.Join(names, " or ") + ", " + Describe(split, "")
}

// Describe names a split for a user, with paths relative to folder.
func Describe(split plan.Split, folder string) string {
	describe := func(piece plan.Piece) string {
		name := filename.Printable(storage.Shorten(folder, piece.File.Path()))
		if members := piece.File.Reading.Members; members != nil && len(members.Name) == 0 {
			return fmt.Sprintf("%s, members %d to %d", name, members.First[0], members.Last[0])
		}
		if IsWhole(piece) {
			return name
		}
		if piece.Exact != nil {
			piece.Start, piece.End = piece.Exact.Start, piece.Exact.End
		}
		if piece.End == math.MaxInt64 {
			return fmt.Sprintf("%s, bytes %d to its end", name, piece.Start)
		}
		return fmt.Sprintf("%s, bytes %d to %d", name, piece.Start, piece.End)
	}
	switch pieces := split.Pieces; len(pieces) {
	case 0:
		return "no input"
	case 1:
		return describe(pieces[0])
	case 2:
		return describe(pieces[0]) + " and " + describe(pieces[1])
	default:
		return fmt.Sprintf("%d files, from %s to %s", len(pieces), describe(pieces[0]), describe(pieces[len(pieces)-1]))
	}
}
