package plan

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// ReadsNode reports whether the job names input or sides in the shared folders of an executor, by its name or by a
// pattern such as node://*/.
func (j *Job) ReadsNode(name string) bool {
	isOnNode := func(location string) bool {
		rest, isNode := strings.CutPrefix(location, "node://")
		host, _, _ := strings.Cut(rest, "/")
		return isNode && doublestar.MatchUnvalidated(host, name)
	}
	reads := func(input Input) bool {
		return isOnNode(input.Pattern) || isOnNode(input.Base) || isOnNode(input.ListBase)
	}
	return slices.ContainsFunc(j.Stages, func(stage Stage) bool {
		return slices.ContainsFunc(stage.Sources, func(source Source) bool { return slices.ContainsFunc(source.Inputs, reads) }) ||
			slices.ContainsFunc(stage.Sides, func(side Side) bool { return slices.ContainsFunc(side.Inputs, reads) })
	})
}
