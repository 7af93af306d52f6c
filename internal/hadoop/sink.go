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
		Framing:   plan.Framing{Kind: plan.Fields, Separator: c.Get("mapreduce.output.textoutputformat.separator", "\t")},
		Codec:     c.outputCodec(),
		OmitEmpty: c.args.has("lazyOutput"),
		SideFiles: true,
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

// codecOf gives no codec for a class that has no counterpart.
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

// inputCodecs refuses an unknown codec that the command line asks for. One that the site lists may
// well go unused; where its suffix is known it joins the others, so that its files fail the job.
func (c *compiler) inputCodecs() []plan.Codec {
	const property = "io.compression.codecs"
	codecs := []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zlib, plan.Zstd, plan.Snappy, plan.LZ4}
	for _, class := range c.list(property) {
		switch class = strings.TrimSpace(class); {
		case class == "" || codecOf(class) != "":
		case !c.FromSite(property):
			c.refuseClass(property, class, "input that is plain, or ends in .gz, .bz2, .deflate, .zst, .snappy or .lz4")
		case strings.HasSuffix(class, ".LzopCodec"):
			codecs = append(codecs, ".lzo")
		case strings.HasSuffix(class, ".LzoCodec"):
			codecs = append(codecs, ".lzo_deflate")
		default:
			c.warn("%s: Sluice has no %s, and would read its files as text", property, class)
		}
	}
	return codecs
}
