package input

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/internal/plan"
	"sluice/internal/store"
)

// A map's output can be reused only by a map with the very same split. So an incremental job packs
// and cuts the files that it has seen before as it did then, and only the others by today's load.
const (
	// Up to so many new files each get a task, so that one can later go without taking others along.
	// More of them share about as many.
	loneFiles = 64
	// Files of different folders or entries, such as days, are kept apart, up to so many of those.
	mostGroups = 512
	// Past so many light packs, fetching their output costs more than mapping them anew in fewer.
	mostLightPacks = 2048
	// sparePacks is how many are remembered beyond today's, for runs over other dates or parameters.
	sparePacks = 4096
)

// A Memory is what the listing of an incremental job's stage knows of earlier runs.
type Memory interface {
	// Finished is shown the files of each source before any is read. If it reports true, it has
	// seen to the stage's result, and the layout has no tasks.
	Finished(ctx context.Context, sources [][]plan.File, sides [][]plan.SideFile) bool
	// Recall gives what Remember was last given for a source.
	Recall(ctx context.Context, source int) []byte
	Remember(source int, memory []byte)
}

// A pack is some consecutive files of a dataSet.
type pack struct {
	plan.Pack
	start  int
	weight int64
}

// finished asks the Memory, if there is one.
func (l *stageLister) finished(ctx context.Context, sets []dataSet, origins []origin, sides [][]plan.SideFile) bool {
	if l.Memory == nil {
		return false
	}
	sources := make([][]plan.File, len(l.stage.Sources))
	for i, set := range sets {
		sources[origins[i].source] = append(sources[origins[i].source], set.files...)
	}
	return l.Memory.Finished(ctx, sources, sides)
}

// packSets gives each set its packs, and returns the stage's number of reducers.
func (l *stageLister) packSets(ctx context.Context, sets []dataSet, origins []origin, work load) (reducers int) {
	recalled := map[int][]plan.Pack{}
	fresh, byReducers := work, map[int]int64{}
	for i := range sets {
		source := origins[i].source
		if _, asked := recalled[source]; !asked && l.Memory != nil {
			var packs []plan.Pack
			_ = json.Unmarshal(l.Memory.Recall(ctx, source), &packs) // Without them, all files are new.
			recalled[source] = packs
		}
		sets[i].packs = sets[i].recognise(recalled[source])
		for _, p := range sets[i].packs {
			fresh.weight, byReducers[p.Reducers] = fresh.weight-p.weight, byReducers[p.Reducers]+p.weight
		}
	}
	if shuffle := l.stage.Shuffle; shuffle != nil {
		reducers = work.steadyReducers(shuffle.Reducers, byReducers)
	}
	today := map[int][]plan.Pack{}
	for i := range sets {
		sets[i].packRest(fresh)
		for _, p := range sets[i].packs {
			p.Reducers = reducers
			today[origins[i].source] = append(today[origins[i].source], p.Pack)
		}
	}
	for source, earlier := range recalled {
		memory, _ := json.Marshal(withSpares(today[source], earlier))
		l.Memory.Remember(source, memory)
	}
	return reducers
}

// steadyReducers keeps the number for which the most weight was mapped before, unless that weight
// is little to lose or the stage has far outgrown the number.
func (l load) steadyReducers(asked int, weights map[int]int64) int {
	best := l.reducers(asked)
	for earlier, weight := range weights {
		worthKeeping := earlier > 0 && weight >= l.weight/4 && l.weight/int64(earlier) <= 2*maxReducerWeight
		if asked == 0 && worthKeeping && (weight > weights[best] || weight == weights[best] && earlier > best) {
			best = earlier
		}
	}
	return best
}

func withSpares(today, earlier []plan.Pack) []plan.Pack {
	taken, most := map[uint64]bool{}, len(today)+sparePacks
	for _, p := range today {
		taken[p.First] = true
	}
	for _, p := range earlier {
		if !taken[p.First] && len(today) < most {
			today = append(today, p)
		}
	}
	return today
}

// identify need not be proof against collisions: it only chooses splits.
func identify(files []plan.File) uint64 {
	var hash uint64
	var text []byte
	for _, file := range files {
		if text = append(text[:0], file.Content...); file.Content == "" {
			text = binary.BigEndian.AppendUint64(append(append(text, file.Location...), file.Pin...), uint64(file.Size))
		}
		hash = xxh3.HashSeed(text, hash)
	}
	return hash
}

func (d dataSet) weightOf(files []plan.File) (weight int64) {
	for _, file := range files {
		weight += weigh(file, d.Format)
	}
	return weight
}

// recognise finds, in order, the earlier packs whose files are all there, unchanged and together.
func (d dataSet) recognise(earlier []plan.Pack) (packs []pack) {
	byFirst := make(map[uint64]plan.Pack, len(earlier))
	for _, p := range earlier {
		byFirst[p.First] = p
	}
	isLight := func(p pack) bool { return p.weight < minSplitWeight }
	light := 0
	for at := 0; at < len(d.files); at++ {
		p := byFirst[identify(d.files[at:at+1])]
		if p.Files < 1 || p.Files > len(d.files)-at || identify(d.files[at:at+p.Files]) != p.All {
			continue
		}
		packs = append(packs, pack{p, at, d.weightOf(d.files[at : at+p.Files])})
		if at += p.Files - 1; isLight(packs[len(packs)-1]) {
			light++
		}
	}
	if light > mostLightPacks && d.Splitting.Pack && d.Splitting.Lines == 0 && d.Splitting.Size == 0 {
		return slices.DeleteFunc(packs, isLight)
	}
	return packs
}

// packRest puts the files that are in no pack into new ones.
func (d *dataSet) packRest(fresh load) {
	known, rule := d.packs, d.rule(fresh)
	rest, groups := len(d.files), 0
	for _, p := range known {
		rest -= p.Files
	}
	for at := range d.files {
		if d.startsGroup(at) {
			groups++
		}
	}
	most := d.mostInPack(rest)
	d.packs = make([]pack, 0, len(known)+1)
	for at := 0; at < len(d.files); at += d.packs[len(d.packs)-1].Files {
		end := len(d.files)
		if len(known) > 0 {
			if end = known[0].start; end == at {
				d.packs, known = append(d.packs, known[0]), known[1:]
				continue
			}
		}
		files := d.files[at:d.endOfPack(at, min(end, at+most), rule, groups <= mostGroups)]
		d.packs = append(d.packs, pack{Pack: plan.Pack{First: identify(files[:1]), All: identify(files), Files: len(files), Cut: rule.size}, start: at})
	}
}

func (d dataSet) mostInPack(newFiles int) int {
	switch {
	case d.Splitting.Lines > 0 && d.Format.Kind == plan.PathsFormat:
		return d.Splitting.Lines
	case d.Splitting.Lines > 0, !d.Splitting.Pack:
		return 1
	default:
		return int(ceilDiv(int64(newFiles), loneFiles))
	}
}

func (d dataSet) startsGroup(at int) bool {
	_, startsEntry := slices.BinarySearch(d.entryStarts, at)
	file := d.files[at]
	return at == 0 || startsEntry || file.Content == "" && store.Parent(file.Location) != store.Parent(d.files[at-1].Location)
}

func (d dataSet) endOfPack(start, limit int, rule splitRule, byGroup bool) int {
	if rule.Lines > 0 {
		return limit
	}
	var size int64
	for at := start; at < limit; at++ {
		if rule.Size > 0 {
			size += d.files[at].Size
		} else {
			size += weigh(d.files[at], d.Format)
		}
		if at > start && (size > rule.size || byGroup && d.startsGroup(at)) {
			return at
		}
	}
	return limit
}

// splitPacks is split for a set that has packs. What it gives for one depends on nothing outside it.
func (d dataSet) splitPacks(ctx context.Context) (splits []plan.Split, err error) {
	files, room := make([]cutFile, len(d.files)), int64(maxCuts)
	for i, file := range d.files {
		files[i].file = file
	}
	for _, p := range d.packs {
		alone := splitRule{Splitting: d.Splitting, size: max(p.Cut, 1), ratio: 1}
		if alone.Pack = false; p.Files > 1 {
			continue
		}
		if err := d.chooseCuts(&files[p.start], d.blockSizes[p.start], alone, 0, &room); err != nil {
			return nil, err
		}
	}
	if err := d.survey(ctx, files); err != nil {
		return nil, err
	}
	together := splitRule{Splitting: d.Splitting, size: math.MaxInt64}
	for _, p := range d.packs {
		splits = append(splits, d.pack(files[p.start:p.start+p.Files], together)...)
	}
	return splits, nil
}

// noteTime learns when a listed file's times will have become proof of its content. A file system's
// clock moves in ticks, and two writes within one leave the same times.
func (l *lister) noteTime(file store.Info) {
	tick := 10 * time.Millisecond
	if file.ModTime.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	onDisk := !store.IsURL(file.Location) || strings.HasPrefix(file.Location, "node://")
	// A time in the future was set by hand, or by another clock.
	if settled := file.ModTime.Add(tick); onDisk && settled.After(l.settled) && time.Until(file.ModTime) < tick {
		l.settled = settled
	}
}
