package parquet

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go/format"

	"sluice/internal/data/format/columns"
	"sluice/internal/data/simd"
	"sluice/internal/plan"
)

// These bound the work of printing one decimal. The widest common type has 76 digits in 32 bytes.
const maxDecimalScale, maxDecimalBytes = 1000, 512

// A formatter appends the text of a value, given in Parquet's plain encoding without any length in front.
type formatter func(dst, value []byte) []byte

// A valueType says how a leaf's values are stored and printed.
type valueType struct {
	physical format.Type
	// width is the size of every value, or 0 for byte arrays, which may have up to maxBytes. A boolean takes one byte.
	width, maxBytes int
	format          formatter
	// isInteger is set if the values print as signed integers. isNumber is also set for decimals that are stored as
	// integers, which have scale places.
	isInteger, isNumber bool
	scale               int
}

// typeOf returns a leaf's valueType. Its formatter writes JSON if asJSON is set, and otherwise an escaped field.
func typeOf(leaf *node, asJSON bool) (valueType, error) {
	t := valueType{physical: leaf.element.Type.V, maxBytes: plan.MaxRecordBytes}
	switch t.physical {
	case format.Boolean:
		t.width = 1
	case format.Int32, format.Float:
		t.width = 4
	case format.Int64, format.Double:
		t.width = 8
	case format.Int96:
		t.width = 12
	case format.FixedLenByteArray:
		t.width = int(leaf.element.TypeLength.V)
	}
	logical := logicalType(leaf.element)
	decimal, isDecimal := logical.(*format.DecimalType)
	if isDecimal {
		t.maxBytes, t.scale = maxDecimalBytes, int(decimal.Scale)
	}
	if t.physical == format.ByteArray || t.width > 0 && t.width <= t.maxBytes {
		t.format = t.formatterFor(logical, asJSON)
	}
	annotation, _ := logical.(*format.IntType)
	storesInteger := t.physical == format.Int32 || t.physical == format.Int64
	t.isInteger = storesInteger && (logical == nil || annotation != nil && annotation.IsSigned)
	t.isNumber = t.isInteger || storesInteger && isDecimal
	if t.format == nil {
		return t, unsupported("has column %q of the type %v stored as %v, which Sluice cannot read", leaf.path, logical, t.physical)
	}
	return t, nil
}

// formatterFor returns nil if the format does not allow the annotation on the physical type.
func (t valueType) formatterFor(logical any, asJSON bool) formatter {
	isInteger := t.physical == format.Int32 || t.physical == format.Int64
	isBytes := t.physical == format.ByteArray || t.physical == format.FixedLenByteArray
	only := func(allowed bool, f formatter) formatter {
		if !allowed {
			return nil
		}
		return f
	}
	// quoted wraps a formatter whose text needs no escaping.
	quoted := func(f formatter) formatter {
		if !asJSON {
			return f
		}
		return func(dst, value []byte) []byte { return append(f(append(dst, '"'), value), '"') }
	}
	switch logical := logical.(type) {
	case *format.StringType, *format.EnumType:
		if asJSON {
			return only(isBytes, columns.AppendJSONString)
		}
		return only(isBytes, columns.AppendEscaped)
	case *format.JsonType:
		return only(isBytes, appendJSON)
	case *format.IntType:
		if !logical.IsSigned {
			return only(isInteger, appendUnsigned)
		}
	case *format.DecimalType:
		scale := int(logical.Scale)
		return only((isInteger || isBytes) && 0 <= scale && scale <= maxDecimalScale, func(dst, value []byte) []byte {
			if isInteger {
				return insertPoint(appendSigned(dst, value), len(dst), scale)
			}
			return insertPoint(appendBigEndian(dst, value), len(dst), scale)
		})
	case *format.DateType:
		return only(t.physical == format.Int32, quoted(orInfinity(appendDate)))
	case *format.TimeType:
		return only(isInteger && logical.Unit.Value != nil, quoted(timeFormatter(logical.Unit, "15:04:05.999999999")))
	case *format.TimestampType:
		// RFC 3339 requires an offset, so a timestamp without a zone is printed as UTC, which leaves its date and time
		// of day unchanged.
		return only(isInteger && logical.Unit.Value != nil, quoted(orInfinity(timeFormatter(logical.Unit, time.RFC3339Nano))))
	case *format.UUIDType:
		return only(t.width == 16, quoted(func(dst, value []byte) []byte { return append(dst, uuid.UUID(value).String()...) }))
	case *format.Float16Type:
		return only(t.width == 2, func(dst, value []byte) []byte { return appendFloat(dst, halfFloat(value), 64, asJSON) })
	case intervalType:
		return only(t.width == 12, quoted(appendInterval))
	}
	switch t.physical {
	case format.Boolean:
		return func(dst, value []byte) []byte { return strconv.AppendBool(dst, value[0] != 0) }
	case format.Int32, format.Int64:
		return appendSigned
	case format.Int96:
		return quoted(appendInt96)
	case format.Float:
		return func(dst, value []byte) []byte {
			return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32, asJSON)
		}
	case format.Double:
		return func(dst, value []byte) []byte {
			return appendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64, asJSON)
		}
	default:
		return quoted(base64.StdEncoding.AppendEncode)
	}
}

// signed decodes an INT32 or an INT64.
func signed(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

func appendSigned(dst, value []byte) []byte { return simd.AppendInt(dst, signed(value)) }

func appendUnsigned(dst, value []byte) []byte {
	return strconv.AppendUint(dst, uint64(signed(value))&(math.MaxUint64>>(64-8*len(value))), 10)
}

// appendBigEndian appends a two's complement integer of any length.
func appendBigEndian(dst, value []byte) []byte {
	var n int64
	if len(value) > 0 && value[0] >= 0x80 {
		n = -1
	}
	negative := n < 0
	for _, b := range value {
		if n != n<<8>>8 {
			wide := new(big.Int).SetBytes(value)
			if negative {
				wide.Sub(wide, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
			}
			return wide.Append(dst, 10)
		}
		n = n<<8 | int64(b)
	}
	return strconv.AppendInt(dst, n, 10)
}

// insertPoint divides the integer at text[start:] by 10^scale.
func insertPoint(text []byte, start, scale int) []byte {
	if scale == 0 {
		return text
	}
	if text[start] == '-' {
		start++
	}
	for len(text)-start <= scale {
		text = slices.Insert(text, start, '0')
	}
	return slices.Insert(text, len(text)-scale, '.')
}

// appendFloat writes the shortest digits that identify f, in Python's notation: 1.0, 1e+16, 1e-05. JSON has no number
// for NaN and the infinities, so there they are strings.
func appendFloat(dst []byte, f float64, bitSize int, asJSON bool) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		name := "NaN"
		if f > 0 {
			name = "Infinity"
		} else if f < 0 {
			name = "-Infinity"
		}
		if asJSON {
			return strconv.AppendQuote(dst, name)
		}
		return append(dst, name...)
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bitSize), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	}
}

// halfFloat decodes an IEEE 754 binary16 number.
func halfFloat(value []byte) float64 {
	bits := binary.LittleEndian.Uint16(value)
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	return math.Copysign(f, float64(int16(bits)))
}

const secondsPerDay = 24 * 60 * 60

// orInfinity wraps a formatter so that the type's largest value and its negation print as infinities, because DuckDB
// stores infinite dates and timestamps that way.
func orInfinity(finite formatter) formatter {
	return func(dst, value []byte) []byte {
		switch largest := int64(math.MaxInt64) >> (64 - 8*len(value)); signed(value) {
		case largest:
			return append(dst, "infinity"...)
		case -largest:
			return append(dst, "-infinity"...)
		}
		return finite(dst, value)
	}
}

func appendDate(dst, value []byte) []byte {
	return time.Unix(signed(value)*secondsPerDay, 0).UTC().AppendFormat(dst, time.DateOnly)
}

func timeFormatter(unit format.TimeUnit, layout string) formatter {
	if unit.Value == nil {
		return nil
	}
	tick := int64(unit.Value.Duration())
	perSecond := int64(time.Second) / tick
	return func(dst, value []byte) []byte {
		n := signed(value)
		return time.Unix(n/perSecond, n%perSecond*tick).UTC().AppendFormat(dst, layout)
	}
}

// appendInt96 writes the legacy timestamp of Spark, Hive and Impala: nanoseconds into the day, and a Julian day number.
func appendInt96(dst, value []byte) []byte {
	const julianDayOf1970 = 2_440_588
	return time.Unix((signed(value[8:])-julianDayOf1970)*secondsPerDay, signed(value[:8])).UTC().AppendFormat(dst, time.RFC3339Nano)
}

// appendInterval writes months, days and milliseconds as an ISO 8601 duration.
func appendInterval(dst, value []byte) []byte {
	part := func(i int) uint32 { return binary.LittleEndian.Uint32(value[4*i:]) }
	return fmt.Appendf(dst, "P%dM%dDT%sS", part(0), part(1), strconv.FormatFloat(float64(part(2))/1000, 'f', -1, 64))
}

// appendJSON embeds the value of a JSON column on one line. Text that is not valid JSON becomes a string.
func appendJSON(dst, value []byte) []byte {
	if columns.CheckJSON(value) != nil {
		return columns.AppendJSONString(dst, value)
	}
	return columns.AppendCompact(dst, bytes.TrimSpace(value))
}
