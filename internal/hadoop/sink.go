package hadoop

import (
	"cmp"
	"strings"

	"sluice/internal/plan"
)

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
	class := cmp.Or(c.word(property), codecPackage+"DefaultCodec")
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

func inputCodecs() []plan.Codec {
	return []plan.Codec{plan.Gzip, plan.Bzip2, plan.Zlib, plan.Zstd, plan.Snappy, plan.LZ4}
}
