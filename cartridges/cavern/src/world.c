/* Rooms, and the progress that outlasts a visit to one. */

#include "cavern.h"

#define SCORE_DIGITS 5
#define PROGRESS_BYTES 0x40

const u8 bits[] = {1, 2, 4, 8, 16, 32, 64, 128};

static u8 i;

void clear_progress(void)
{
    for (i = 0; i < PROGRESS_BYTES; ++i) (&health)[i] = 0;
}

static void erase_cell(void)
{
    tiles[cell] = TILE_AIR;
    erase_queue[erase_count] = cell;
    ++erase_count;
}

void enter_room(void)
{
    i = room_y * MAP_WIDTH + room_x;
    room = room_map[i];
    visited[room] = 1;
    fetch_room(room);
    for (i = 0; i < room_info.item_count; ++i) {
        if (taken[room] & bits[i]) {
            cell = room_info.item_cells[i];
            erase_cell();
        }
    }
    spawn_enemies();
    hud_changed = 1;
}

/* Takes the item in `cell` out of the world for good. */
void remove_item(void)
{
    for (i = 0; room_info.item_cells[i] != cell; ++i) {}
    taken[room] |= bits[i];
    erase_cell();
}

void __fastcall__ add_score(u8 tens)
{
    static u8 carry, sum;
    carry = tens;
    for (i = SCORE_DIGITS - 2; carry; --i) { /* nothing comes back, so the score cannot overflow */
        sum = score[i] + carry;
        for (carry = 0; sum >= 10; sum -= 10) ++carry;
        score[i] = sum;
    }
    update_hud();
}

/* `hud` holds five hearts and the pick, then two digits of gems, a space and the score. */
void update_hud(void)
{
    static u8 glyph, rest;
    for (i = 0; i < 5; ++i) {
        glyph = i < health ? GLYPH_HEART : i < MAX_HEALTH ? GLYPH_LOST_HEART : 0;
        hud[i] = glyph;
    }
    hud[5] = gear ? GLYPH_PICK : 0;
    glyph = GLYPH_ZERO;
    for (rest = gems; rest >= 10; rest -= 10) ++glyph;
    hud[6] = glyph;
    hud[7] = GLYPH_ZERO + rest;
    for (i = 0; i < SCORE_DIGITS; ++i) {
        glyph = GLYPH_ZERO + score[i];
        (hud + 9)[i] = glyph;
    }
    hud_changed = 1;
}
