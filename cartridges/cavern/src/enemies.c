/* Beetles walk, bats flutter, and embers leap from lava. Each moves by the clock of its own slot, never by chance. */

#include "cavern.h"

#define MARGIN 40 /* from the room's sides, so that nothing waits in a doorway */
#define TOUCH 10
#define PUFF_FRAMES 16

static const u8 flutter[] = {0, 1, 3, 5, 8, 11, 13, 15, 16, 15, 13, 11, 8, 5, 3, 1};
static const u8 leap[] = {0,  8,  16, 23, 30, 36, 41, 46, 51, 55, 58, 61, 63, 65, 66, 67,
                          67, 66, 65, 63, 61, 58, 55, 51, 46, 41, 36, 30, 23, 16, 8,  0};

static u8 kind, timer, picture, index, gap;

void spawn_enemies(void)
{
    for (slot = 0; slot < ENEMY_SLOTS; ++slot) {
        kind = beaten[room] & bits[slot] ? ENEMY_NONE : room_info.enemy_kinds[slot];
        cell = room_info.enemy_cells[slot];
        sprite_x = sprite_y = index = timer = 0;
        if (kind) {
            sprite_x = (cell << 4) | 8;
            sprite_y = (cell & 0xF0) | 8;
            timer = slot << 6;
            if (kind != ENEMY_EMBER) index = -1;
        }
        enemy_kind[slot] = kind;
        enemy_x[slot] = sprite_x;
        enemy_y[slot] = sprite_y;
        enemy_home_y[slot] = sprite_y;
        enemy_step[slot] = index;
        enemy_timer[slot] = timer;
    }
}

/* One pixel onward, or a turn if something is in the way. */
static void patrol(void)
{
    static u8 step, ahead;
    step = enemy_step[slot];
    ahead = sprite_x + 8;
    if (step & 0x80) ahead -= 16;
    probe_y = sprite_y;
    if (ahead < MARGIN - 8 || ahead > 256 - MARGIN + 8) goto turn;
    index = tile_at(ahead);
    if (index >= FIRST_WALL || index == TILE_SPIKES) goto turn;
    if (kind == ENEMY_BEETLE) {
        probe_y += 16;
        if (tile_at(ahead) < FIRST_FLOOR) goto turn;
    }
    sprite_x += step;
    enemy_x[slot] = sprite_x;
    return;
turn:
    step ^= 0xFE;
    enemy_step[slot] = step;
}

static void defeat(void)
{
    enemy_kind[slot] = ENEMY_PUFF;
    enemy_timer[slot] = 0;
    beaten[room] |= bits[slot];
    add_score(5);
    play(SOUND_SMASH);
}

static void meet_hero(void)
{
    static u8 rise;
    rise = sprite_y - hero_y + 14;
    if (rise > 28) return;
    gap = sprite_x - hero_x;
    if (kind != ENEMY_EMBER && swing_timer && (u8)((facing_left ? -gap : gap) + 4) < 30) {
        defeat();
        return;
    }
    gap += TOUCH;
    if (gap > 2 * TOUCH || rise < 14 - TOUCH || rise > 14 + TOUCH) return;
    if (kind != ENEMY_EMBER && stance == IN_AIR && !(speed_y & 0x80) && rise > 14) {
        defeat();
        bounce_hero();
    } else {
        hurt_hero();
    }
}

/* Moves and draws each enemy. */
void update_enemies(void)
{
    for (slot = 0; slot < ENEMY_SLOTS; ++slot) {
        kind = enemy_kind[slot];
        if (!kind) continue;
        timer = enemy_timer[slot];
        ++timer;
        enemy_timer[slot] = timer;
        sprite_x = enemy_x[slot];
        sprite_y = enemy_home_y[slot];
        if (kind == ENEMY_BEETLE) {
            if (timer & 1) patrol();
            picture = timer & 8 ? PICTURE_BEETLE : PICTURE_BEETLE_STEP;
            sprite_flags = 3;
        } else if (kind == ENEMY_BAT) {
            if (timer & 3) patrol();
            index = timer >> 2;
            index &= 15;
            sprite_y += flutter[index];
            picture = timer & 8 ? PICTURE_BAT : PICTURE_BAT_FLAP;
            sprite_flags = 2;
        } else if (kind == ENEMY_EMBER) {
            index = timer & 127; /* half of the time in the air, half under the lava */
            index >>= 1;
            if (index >= sizeof leap) continue;
            sprite_y -= leap[index];
            picture = timer & 4 ? PICTURE_EMBER : PICTURE_EMBER_FLARE;
            sprite_flags = index && index != sizeof leap - 1 ? 0 : BEHIND;
        } else {
            sprite_y = enemy_y[slot];
            sprite_flags = 2;
            put_sprite(timer < PUFF_FRAMES / 2 ? PICTURE_PUFF : PICTURE_PUFF_FADING);
            if (timer == PUFF_FRAMES) enemy_kind[slot] = ENEMY_NONE;
            continue;
        }
        enemy_y[slot] = sprite_y;
        if (enemy_step[slot] & 0x80) sprite_flags |= MIRRORED;
        put_sprite(picture);
        meet_hero();
    }
}
