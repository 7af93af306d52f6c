package hadoop

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"sluice/internal/plan"
)

const (
	reducesProperty            = "mapreduce.job.reduces"
	partitionerProperty        = "mapred.partitioner.class"
	partitionerOptionsProperty = "mapreduce.partition.keypartitioner.options"
	comparatorProperty         = "mapreduce.job.output.key.comparator.class"
	comparatorOptionsProperty  = "mapreduce.partition.keycomparator.options"
	keySeparatorProperty       = "mapreduce.map.output.key.field.separator"

	keyFieldPartitioner = libPackage + "KeyFieldBasedPartitioner"
	keyFieldComparator  = libPackage + "KeyFieldBasedComparator"

	newKeyFieldComparator = "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator"
	textComparator        = "org.apache.hadoop.io.Text$Comparator"
)

// shuffle returns nil for a map-only job.
func (c *compiler) shuffle() *plan.Shuffle {
	reducers := c.integer(reducesProperty, 1)
	if reducers < 0 || reducers > plan.MaxReducers {
		c.refuse("the number of reducers must be from 0 to %d, not %d", plan.MaxReducers, reducers)
	}
	partitioner := c.partitioner(reducers) // Resolve the partitioner even for a map-only job, so that an unknown class is refused.
	if reducers == 0 {
		return nil
	}
	shuffle := &plan.Shuffle{
		Reducers:    int(reducers),
		Partitioner: partitioner,
		Order:       c.order(),
		Combiner:    c.reducing("combiner"),
		Reducer:     c.reducing("reducer"),
		SortBuffer:  min(max(0, c.integer("mapreduce.task.io.sort.mb", 0)), largestSortMiB) << 20,
		SpillAt:     c.fraction("mapreduce.map.sort.spill.percent"),
	}
	if fanIn := c.integer("mapreduce.task.io.sort.factor", 0); fanIn > 1 {
		shuffle.FanIn = int(fanIn)
	}
	shuffle.DropIdleReducerOutput = shuffle.Reducer != nil
	return shuffle
}

// largestSortMiB is the largest sort buffer that Hadoop accepts.
const largestSortMiB = 2047

func (c *compiler) partitioner(reducers int64) plan.Partitioner {
	switch class := c.word(partitionerProperty); class {
	case "", libPackage + "HashPartitioner":
		if reducers > 1 && c.word(partitionerOptionsProperty) != "" {
			c.warn("as on Hadoop, %s does nothing without -partitioner %s", partitionerOptionsProperty, keyFieldPartitioner)
		}
	case keyFieldPartitioner:
		if reducers > 1 {
			return c.keyFieldPartitioner()
		}
	default:
		c.refuseClass("-partitioner", class, keyFieldPartitioner)
	}
	return plan.Partitioner{Hash: plan.BytesHash}
}

func (c *compiler) keyFieldPartitioner() plan.Partitioner {
	const countProperty = "num.key.fields.for.partition"
	var ranges []plan.Range
	if c.word(countProperty) == "" {
		for _, key := range c.keySpecs(partitionerOptionsProperty) {
			ranges = append(ranges, key.Range)
		}
	} else if count := c.integer(countProperty, 0); count > 0 {
		ranges = []plan.Range{{StartField: 1, EndField: int(count)}}
	}
	if len(ranges) == 0 {
		return plan.Partitioner{Hash: plan.UTF16Hash}
	}
	return plan.Partitioner{Hash: plan.RangesHash, Ranges: ranges, Separator: c.Get(keySeparatorProperty, "\t")}
}

func (c *compiler) order() plan.Order {
	switch class := cmp.Or(c.word(comparatorProperty), textComparator); class {
	case textComparator:
		if c.word(comparatorOptionsProperty) != "" {
			c.warn("as on Hadoop, %s does nothing without %s=%s", comparatorOptionsProperty, comparatorProperty, keyFieldComparator)
		}
	case keyFieldComparator, newKeyFieldComparator:
		if keys := c.keySpecs(comparatorOptionsProperty); len(keys) > 0 {
			return plan.Order{Keys: keys, Separator: c.Get(keySeparatorProperty, "\t"), WithinKey: true}
		}
	default:
		c.refuseClass(comparatorProperty, class, keyFieldComparator)
	}
	return plan.Order{}
}

// keySpec matches F[.C][nr][,F[.C][nr]].
var keySpec = regexp.MustCompile(`^(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?$`)

// keySpecs parses the options of KeyFieldBasedComparator or KeyFieldBasedPartitioner. They resemble sort's, but
// any word other than -n, -r, -nr and -k is ignored.
func (s *settings) keySpecs(property string) []plan.SortKey {
	options := s.Get(property, "")
	if options == "" {
		return nil
	}
	global := plan.SortKey{Range: plan.Range{StartField: 1}}
	var keys []plan.SortKey
	for words := strings.Fields(options); len(words) > 0; words = words[1:] {
		switch word := words[0]; {
		case word == "-n" || word == "-r" || word == "-nr":
			global = withFlags(global, word)
		case word == "-k" && len(words) > 1:
			words = words[1:]
			keys = append(keys, s.keySpec(property, words[0]))
		case word != "-k" && strings.HasPrefix(word, "-k"):
			keys = append(keys, s.keySpec(property, word[2:]))
		default:
			s.warn("as on Hadoop, %q in %s is ignored: only -n, -r, -nr and -k count", word, property)
		}
	}
	for i, key := range keys {
		if !key.Numeric && !key.Reverse {
			keys[i].Numeric, keys[i].Reverse = global.Numeric, global.Reverse
		}
	}
	if len(keys) == 0 {
		return []plan.SortKey{global}
	}
	return keys
}

func (s *settings) keySpec(property, spec string) plan.SortKey {
	parts := keySpec.FindStringSubmatch(spec)
	if parts == nil || parts[2] != "" && digits(parts[2]) == 0 {
		s.refuse("%s: -k%s is not of the form -kFIELD[.CHAR][nr][,FIELD[.CHAR][nr]], counted from 1", property, spec)
		return plan.SortKey{}
	}
	span := plan.Range{StartField: max(1, digits(parts[1])), StartChar: digits(parts[2]), EndField: digits(parts[4])}
	if span.EndField > 0 {
		span.EndChar = digits(parts[5])
	}
	return withFlags(plan.SortKey{Range: span}, parts[3]+parts[6])
}

func withFlags(key plan.SortKey, flags string) plan.SortKey {
	key.Numeric = key.Numeric || strings.Contains(flags, "n")
	key.Reverse = key.Reverse || strings.Contains(flags, "r")
	return key
}

// digits converts a number that keySpec matched. An omitted one is 0.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}
