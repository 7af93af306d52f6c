package listing

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/data/input/contenthash"
	"sluice/internal/plan"
	"sluice/internal/storage"
)

// A Versioner computes the plan.InputVersion of the files that a Lister finds. Each hash is the sum of one hash per
// file, so it does not depend on the order of the files and needs no memory for them.
type Versioner struct {
	names, pins, content xxh3.Uint128
	// unhashed counts the files whose content hash is still missing from content.
	unhashed int
	// weakPins is set if a file's content could change while its Pin, the version that its store reports, stays the
	// same.
	weakPins bool
	buffer   []byte
}

// coarseTick is the resolution of file times on file systems that record no fraction of a second.
const coarseTick = 2 * time.Second

func (v *Versioner) add(files []storage.Info) {
	for _, file := range files {
		v.addTo(&v.names, file.File, "")
		v.addTo(&v.pins, file.File, file.Pin)
		_, hashable := contenthash.HasherOf(file.File)
		if hashable || file.Pin == "" {
			v.unhashed++
		} else {
			v.addTo(&v.content, file.File, file.Pin) // On this store the Pin always changes with the content.
		}
		sameTick := hashable && file.ModTime.Nanosecond() == 0 && time.Since(file.ModTime).Abs() < coarseTick
		v.weakPins = v.weakPins || sameTick || file.Pin == ""
	}
}

// addOrder records the order of a list's files, which the result may depend on.
func (v *Versioner) addOrder(files []storage.Info) {
	for i, file := range files {
		v.addTo(&v.names, file.File, strconv.Itoa(i))
	}
}

// AddHash records the Hash of a listed file.
func (v *Versioner) AddHash(file plan.File) {
	v.addTo(&v.content, file, file.Hash)
	v.unhashed--
}

func (v *Versioner) addTo(sum *xxh3.Uint128, file plan.File, detail string) {
	v.buffer = binary.BigEndian.AppendUint64(v.buffer[:0], uint64(file.Size))
	v.buffer = append(append(append(v.buffer, file.Location...), 0), detail...)
	hash := xxh3.Hash128(v.buffer)
	sum.Hi, sum.Lo = sum.Hi+hash.Hi, sum.Lo+hash.Lo
}

// Version returns the version of all files listed so far.
func (v *Versioner) Version() plan.InputVersion {
	version := plan.InputVersion{Names: fmt.Sprintf("%x", v.names.Bytes())}
	if !v.weakPins {
		version.Pins = fmt.Sprintf("%x", v.pins.Bytes())
	}
	if v.unhashed == 0 {
		version.Content = fmt.Sprintf("%x", v.content.Bytes())
	}
	return version
}

// ListExternal lists the files that a stage reads from outside the job, side inputs included.
func (l *Lister) ListExternal(ctx context.Context, stage *plan.Stage) (files []plan.File, err error) {
	list := func(inputs []plan.Input, rules Rules) error {
		external := slices.DeleteFunc(slices.Clone(inputs), func(input plan.Input) bool { return input.Stage != "" })
		all, err := l.List(ctx, external, rules, nil)
		for file := range externalFiles(all) {
			files = append(files, file.File)
		}
		return err
	}
	for i := range stage.Sources {
		if err := list(stage.Sources[i].Inputs, SourceRules(&stage.Sources[i])); err != nil {
			return nil, err
		}
	}
	for _, side := range stage.Sides {
		if err := list(side.Inputs, SideRules(side)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Unchanged reports whether a stage's external files are still the given version. It reads them only if their names
// and sizes match but their pins do not, as after a file was copied or downloaded again.
func Unchanged(ctx context.Context, job *plan.Job, stage *plan.Stage, was plan.InputVersion) bool {
	l := NewLister(job)
	l.SkipChecks = true
	files, err := l.ListExternal(ctx, stage)
	switch now := l.Versioner.Version(); {
	case err != nil || now.Names != was.Names:
		return false
	case was.Pins != "" && now.Pins == was.Pins:
		return true
	case was.Content == "":
		return false
	}
	var hashable []int
	for i, file := range files {
		if _, ok := contenthash.HasherOf(file); ok {
			hashable = append(hashable, i)
		}
	}
	if _, err := contenthash.HashFiles(ctx, files, hashable); err != nil {
		return false
	}
	for _, i := range hashable {
		l.Versioner.AddHash(files[i])
	}
	return l.Versioner.Version().Content == was.Content
}
