package hadoop

import (
	"cmp"
	"strings"

	"sluice/internal/plan"
)

const defaultCodec = codecPackage + "DefaultCodec"

func (c *compiler) sink() plan.Sink {
	const textOutput = mapredPackage + "TextOutputFormat"
	if class := cmp.Or(c.args.first("outputformat"), textOutput); class != textOutput {
		c.refuseClass("-outputformat", class, textOutput+", the default")
	}
	return plan.Sink{
		Framing:       plan.Framing{Kind: plan.KeyValueLines, Separator: c.Get("mapreduce.output.textoutputformat.separator", "\t")},
		Codec:         c.outputCodec(),
		OmitEmpty:     c.args.has("lazyOutput"),
		TaskOutputDir: true,
	}
}

func (c *compiler) outputCodec() plan.Codec {
	const property = "mapreduce.output.fileoutputformat.compress.codec"
	if !c.boolean("mapreduce.output.fileoutputformat.compress", false) {
		return ""
	}
	class := cmp.Or(c.word(property), defaultCodec)
	codec := codecOf(class)
	if codec == "" {
		c.refuseClass(property, class, codecPackage+"GzipCodec, BZip2Codec, DefaultCodec, ZStandardCodec, SnappyCodec or Lz4Codec")
	}
	return codec
}

// codecOf returns "" for an unsupported class.
func codecOf(class string) plan.Codec {
	name, ours := strings.CutPrefix(class, codecPackage)
	if !ours {
		return ""
	}
	return map[string]plan.Codec{
		"DefaultCodec": plan.Zlib, "DeflateCodec": plan.Zlib, "GzipCodec": plan.Gzip, "BZip2Codec": plan.Bzip2,
		"ZStandardCodec": plan.Zstd, "SnappyCodec": plan.Snappy, "Lz4Codec": plan.LZ4,
	}[name]
}

// foreignSuffixes maps the short class names of common third-party codecs to their file suffixes.
var foreignSuffixes = map[string]plan.Codec{
	"LzopCodec": ".lzo", "LzoCodec": ".lzo_deflate", "BrotliCodec": ".br", "FourMcCodec": ".4mc", "FourMzCodec": ".4mz",
	"XZCodec": plan.XZ, "SplittableGzipCodec": plan.Gzip,
}

// inputCodecs returns the compression codecs that the input may use. An unsupported codec is an error, because its
// files would be read as text. The exception is one named in the site's configuration whose suffix is known: it may
// never be used, so the job fails only if it meets such a file.
func (c *compiler) inputCodecs() []plan.Codec {
	const property = "io.compression.codecs"
	codecs := []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zlib, plan.Zstd, plan.Snappy, plan.LZ4}
	for _, class := range c.list(property) {
		class = strings.TrimSpace(class)
		suffix, isKnown := foreignSuffixes[class[strings.LastIndexByte(class, '.')+1:]]
		switch {
		case class == "" || codecOf(class) != "":
		case !c.FromSite(property):
			c.refuseClass(property, class, "input that is plain, or ends in .gz, .bz2, .deflate, .zst, .snappy or .lz4")
		case isKnown:
			codecs = append(codecs, suffix)
		default:
			c.refuse("%s: Sluice has no %s, and cannot tell its files from text; if no input needs it, add -D %[1]s=", property, class)
		}
	}
	return codecs
}
