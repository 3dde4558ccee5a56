package client

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/fleetmon/fleetmon/internal/plaintext"
)

// cleaned makes every string of a reply plain text, in place. Much of it began on
// a host or at a receiver, and doing it here means that no output can forget to.
func cleaned[R any](reply *R) *R {
	if m, ok := any(reply).(proto.Message); ok && reply != nil {
		clean(m.ProtoReflect())
	}
	return reply
}

// clean passes over maps, of which the API has none.
func clean(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch isText := field.Kind() == protoreflect.StringKind; {
		case field.IsMap() || !isText && field.Message() == nil:
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				if isText {
					list.Set(i, protoreflect.ValueOfString(plaintext.Clean(list.Get(i).String())))
				} else {
					clean(list.Get(i).Message())
				}
			}
		case !isText:
			clean(value.Message())
		default:
			if text := plaintext.Clean(value.String()); text != value.String() {
				m.Set(field, protoreflect.ValueOfString(text))
			}
		}
		return true
	})
}
