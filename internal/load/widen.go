package load

import (
	"context"
	"math"
	"slices"

	"example.com/tidemark/internal/connector"
	"example.com/tidemark/internal/record"
)

// widen follows what the source has loosened since last time. Limits that only the destination ever had are its owner's choice.
func (p *planner) widen(ctx context.Context, index, place int) error {
	now, there := p.Columns[index], p.target.Columns[place]
	then, seen := p.earlier(now.Name)
	if seen && then.NotNull && !now.NotNull && there.NotNull {
		p.allowNull(place)
	}
	if !seen || then.Type == now.Type || !covers(now.Type, then.Type) {
		return nil
	}
	if err := p.design(ctx); err != nil {
		return err
	}
	wider := p.designed.Columns[index].Type
	if wider.Native == there.Type.Native || !covers(wider, there.Type) {
		return nil
	}
	if covers(there.Type, wider) {
		// Their limits do not tell the two apart, so only a type that Tidemark chose is replaced.
		earlier := *p.route.Wanted
		earlier.Columns = slices.Clone(p.Columns)
		earlier.Columns[index] = then
		if chosen, err := p.database.Design(ctx, &earlier); err != nil || chosen.Columns[index].Type != there.Type {
			return err
		}
	}
	p.Alterations = append(p.Alterations, connector.Alteration{Action: connector.RetypeColumn, Column: there.Name, Type: wider})
	p.target.Columns[place].Type, p.target.Traits[place].Accepts = wider, p.designed.Traits[index].Accepts
	return nil
}

// covers reports whether every value of one type can become a value of a wider one, as far as their limits tell.
func covers(wide, narrow record.Type) bool {
	switch {
	case wide.Holds(narrow):
		return true
	case wide.Kind == record.Decimal && narrow.Kind == record.Int:
		digits := int(math.Ceil(float64(narrow.Bits) * math.Log10(2)))
		return wide.Precision == 0 || wide.Scale >= 0 && wide.Precision-wide.Scale >= digits
	case wide.Kind == record.Decimal && narrow.Kind == record.Decimal:
		return narrow.Precision > 0 && wide.Scale >= narrow.Scale && wide.Precision-wide.Scale >= narrow.Precision-narrow.Scale
	case wide.Kind == record.Float:
		return narrow.Kind == record.Float && wide.Bits > narrow.Bits || narrow.Kind == record.Int && wide.Bits == 64 && narrow.Bits <= 32
	case wide.Kind == record.Text && narrow.Kind == record.Text:
		return narrow.Padded && narrow.Length > 0 && wide.Length >= narrow.Length
	case wide.Kind == record.Text:
		return wide.Length == 0 && narrow.Kind != record.Bytes && narrow.Kind != record.Any
	default:
		return wide.Kind == record.Timestamp && narrow.Kind == record.Date
	}
}
