package hadoop

import (
	"cmp"
	"math"
	"strings"
	"unicode/utf16"

	"sluice/internal/plan"
	"sluice/internal/storage/hadoopconf"
)

// The input formats.
const (
	textInput     = mapredPackage + "TextInputFormat"
	keyValueInput = mapredPackage + "KeyValueTextInputFormat"
	nLineInput    = libPackage + "NLineInputFormat"
	combineInput  = libPackage + "CombineTextInputFormat"
	readerInput   = streamingPackage + "StreamInputFormat"
)

const (
	// RecursiveProperty makes a job read the subfolders of its input.
	RecursiveProperty = "mapreduce.input.fileinputformat.input.dir.recursive"
	readerProperty    = "stream.recordreader.class"
	localBlockSize    = 32 << 20
	hdfsBlockSize     = 128 << 20
	// splitSlop is the fraction by which a file's last split may exceed the others, as in FileInputFormat.
	splitSlop = 0.1
	// combinedSlop is the split slop for CombineFileInputFormat. It is just under 1, so a file's remainder stays in
	// one split if it is shorter than two full splits.
	combinedSlop = 1 - 1e-12
)

func (c *compiler) source() plan.Source {
	class, inputs := c.inputFormat(), c.inputs()
	source := plan.Source{
		Inputs:    inputs,
		Listing:   plan.Listing{KeepAllMatches: true, AllowEmptyFolders: true, ShallowStars: true, Subfolders: c.subfolders()},
		Format:    c.format(class),
		Splitting: c.splitting(class, c.blockSize(inputs)),
		Mapper:    c.mapper(class),
	}
	if m := source.Mapper; m != nil && m.Stdin.Kind == plan.Lines && source.Format.Pairing == plan.KeyIsOffset {
		source.Format.Pairing = plan.Unpaired // The mapper never sees the offset keys, so skip pairing lines with them and pass whole blocks.
	}
	return source
}

func (c *compiler) inputs() []plan.Input {
	var inputs []plan.Input
	for _, value := range append(c.list("mapreduce.input.fileinputformat.inputdir"), c.args["input"]...) {
		for _, pattern := range splitOutsideBraces(c.Expand(value)) {
			base, rest, err := c.Locate(pattern)
			if err != nil {
				c.refuse("%w", err)
			} else if pattern == "" {
				c.refuse("-input %q holds an empty path", value)
			}
			inputs = append(inputs, plan.Input{Base: base, Pattern: rest})
		}
	}
	return inputs
}

// splitOutsideBraces splits text at the commas that are not inside a glob's {a,b}.
func splitOutsideBraces(text string) []string {
	var pieces []string
	depth, start := 0, 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth > 0:
			depth--
		case r == ',' && depth == 0:
			pieces, start = append(pieces, text[start:i]), i+1
		}
	}
	return append(pieces, text[start:])
}

func (c *compiler) subfolders() plan.Subfolders {
	switch {
	case c.boolean(RecursiveProperty, false):
		return plan.ReadSubfolders
	case c.boolean("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", false):
		return plan.IgnoreSubfolders
	}
	return plan.RefuseSubfolders
}

// applyReaderOption turns -inputreader CLASS,name=value,... into properties.
func (c *compiler) applyReaderOption() {
	for i, piece := range commaList(c.args.first("inputreader")) {
		if name, value, _ := strings.Cut(piece, "="); i == 0 {
			c.Set(readerProperty, piece)
		} else {
			c.Set("stream.recordreader."+name, value)
		}
	}
}

// inputFormat returns the full name of the InputFormat class.
func (c *compiler) inputFormat() string {
	class := c.args.first("inputformat")
	switch class {
	case "TextInputFormat", textInput:
		return textInput
	case "", "KeyValueTextInputFormat", keyValueInput:
		if c.args.has("inputreader") {
			return readerInput
		} else if class == "" {
			return textInput
		}
		return keyValueInput
	case "StreamInputFormat", readerInput:
		if c.word(readerProperty) == "" {
			return keyValueInput
		}
		return readerInput
	case nLineInput, combineInput:
		return class
	}
	c.refuseClass("-inputformat", class, "TextInputFormat, KeyValueTextInputFormat, "+nLineInput+" or "+combineInput)
	return textInput
}

func (c *compiler) format(class string) plan.Format {
	if class == readerInput {
		return c.spans()
	}
	format := plan.Format{Codecs: c.inputCodecs(), OnlyUTF8Mark: true, CREndsLine: true, Pairing: plan.KeyIsOffset}
	if limit := c.integer("mapreduce.input.linerecordreader.line.maxlength", math.MaxInt32); limit < math.MaxInt32 {
		format.DropFromBytes = int(max(1, limit))
	}
	delimiter := c.Get("textinputformat.record.delimiter", "")
	if class == textInput || class == combineInput {
		format.Delimiter, format.CREndsLine = delimiter, delimiter == ""
	} else if delimiter != "" {
		c.warn("as on Hadoop, textinputformat.record.delimiter does nothing for %s", class)
	}
	if class == keyValueInput {
		separator := cmp.Or(c.Get("mapreduce.input.keyvaluelinerecordreader.key.value.separator", ""), "\t")
		format.Pairing = plan.KeyBeforeSeparator
		format.PairSeparator = []byte{byte(utf16.Encode([]rune(separator))[0])}
	}
	return format
}

func (c *compiler) spans() plan.Format {
	const reader = "StreamXmlRecordReader"
	if class := c.word(readerProperty); class != reader && class != streamingPackage+reader {
		c.refuseClass("-inputreader", class, reader)
	}
	if c.boolean("stream.recordreader.slowmatch", false) {
		c.refuse("%s: slowmatch=true is not supported; without it, begin and end are literal text", reader)
	}
	begin, end := c.Get("stream.recordreader.begin", ""), c.Get("stream.recordreader.end", "")
	if begin == "" || end == "" {
		c.refuse("%s needs both marks, as in -inputreader '%[1]s,begin=<item>,end=</item>'", reader)
	}
	return plan.Format{Kind: plan.SpansFormat, SpanBegin: begin, SpanEnd: end, OnlyUTF8Mark: true, Pairing: plan.KeyIsRecord}
}

// splitting reproduces Hadoop's splits exactly, because a mapper's output can depend on them.
func (c *compiler) splitting(class string, blockSize int64) plan.Splitting {
	switch class {
	case nLineInput:
		lines := c.integer("mapreduce.input.lineinputformat.linespermap", 1)
		if lines < 1 {
			lines = math.MaxInt32 // No file has this many lines, so each file is one task.
		}
		return plan.Splitting{Lines: int(lines), InclusiveEnd: true, LargestFirst: true}
	case combineInput:
		size := cmp.Or(max(0, c.integer("mapreduce.input.fileinputformat.split.maxsize", 0)), math.MaxInt64)
		return plan.Splitting{Size: size, Slop: combinedSlop, Pack: true, InclusiveEnd: true, LargestFirst: true}
	}
	minSize := max(1, c.integer("mapreduce.input.fileinputformat.split.minsize", 1))
	return plan.Splitting{
		Size:         max(minSize, blockSize),
		TargetTasks:  c.wantedMaps(),
		MinSize:      minSize,
		Slop:         splitSlop,
		InclusiveEnd: true,
		LargestFirst: true,
	}
}

// blockSize returns the block size of the first input's file system.
func (c *compiler) blockSize(inputs []plan.Input) int64 {
	switch scheme, _, _ := strings.Cut(hadoopconf.Join(inputs[0].Base, inputs[0].Pattern), "://"); scheme {
	case "hdfs":
		return c.size("dfs.blocksize", hdfsBlockSize)
	case "s3":
		return c.size("fs.s3a.block.size", localBlockSize)
	}
	return c.integer("fs.local.block.size", localBlockSize)
}

// wantedMaps returns the requested number of maps. In Hadoop's local mode it is always 1.
func (c *compiler) wantedMaps() int {
	const property = "mapreduce.job.maps"
	if c.word("mapreduce.framework.name") == "yarn" {
		return int(max(1, c.integer(property, 2)))
	}
	if c.integer(property, 1) > 1 && !c.FromSite(property) {
		c.warn("as in Hadoop's local mode, %s is ignored; -D mapreduce.framework.name=yarn splits as a cluster does", property)
	}
	return 1
}
