/* The hero. (hero_x, hero_y) is the middle of the picture; speeds are in sixteenths of a pixel a frame. */

#include "cavern.h"

#define HALF_WIDTH 5
#define HEAD 6
#define FEET 8 /* the first pixel of the floor */
#define RUN_SPEED 24
#define ACCELERATION 4
#define CLIMB_SPEED 24
#define JUMP_SPEED 74
#define BOUNCE_SPEED 56
#define FALL_SPEED 64
#define GRAVITY 4
#define GRAVITY_WITHOUT_A 6
#define GRACE_FRAMES 6 /* a jump may be pressed this long before landing, or after leaving a ledge */
#define SHIELD_FRAMES 90
#define LAVA_STUN_FRAMES 24
#define SWING_FRAMES 16
#define PICK_REACH 14

static u8 left, right, step, kind, target;

static void stand_still(void)
{
    speed_x = speed_y = 0;
    fraction_x = fraction_y = ledge_grace = jump_grace = swing_timer = 0;
    stance = ON_GROUND;
}

static void remember_ground(void)
{
    safe_x = (hero_x & 0xF0) | 8;
    safe_y = hero_y;
    safe_room_x = room_x;
    safe_room_y = room_y;
}

void place_hero(void)
{
    hero_x = (room_info.start_cell << 4) | 8;
    hero_y = (room_info.start_cell & 0xF0) | 8;
    facing_left = shield_timer = stun_timer = 0;
    stand_still();
    remember_ground();
}

static void lose_heart(void)
{
    shield_timer = SHIELD_FRAMES;
    --health;
    update_hud();
    play(health ? SOUND_HURT : SOUND_LOST);
    if (!health) set_mode(MODE_DYING);
}

void bounce_hero(void)
{
    speed_y = -BOUNCE_SPEED;
    stance = IN_AIR;
    ledge_grace = 0;
}

void hurt_hero(void)
{
    if (!shield_timer) lose_heart();
}

/* Lava hurts even through the shield, and puts the hero back on the last firm ground. */
static void burn(void)
{
    lose_heart();
    if (!health) return;
    hero_x = safe_x;
    hero_y = safe_y;
    stand_still();
    stun_timer = LAVA_STUN_FRAMES;
    if (room_x != safe_room_x || room_y != safe_room_y) {
        room_x = safe_room_x;
        room_y = safe_room_y;
        enter_room();
    }
}

static void start_swing(void)
{
    if (!gear || swing_timer) return;
    swing_timer = SWING_FRAMES;
    play(SOUND_SWING);
}

static void smash(void)
{
    if (tile_at(target) != TILE_BOULDER) return;
    remove_item();
    add_score(1);
    play(SOUND_SMASH);
}

static void swing(void)
{
    if (--swing_timer != SWING_FRAMES / 2) return;
    target = facing_left ? hero_x - PICK_REACH : hero_x + PICK_REACH; /* no boulder is at a room's edge */
    probe_y = hero_y;
    smash();
    probe_y -= 16;
    smash();
}

/* Neighbouring rooms agree along their edges, so a point beyond the edge counts as on it. */
static void find_sides(void)
{
    left = hero_x - HALF_WIDTH;
    if (left > hero_x) left = 0;
    right = hero_x + (HALF_WIDTH - 1);
    if (right < hero_x) right = 255;
}

/* The firmer of the tiles under the hero's two sides, at probe_y. */
static void probe_sides(void)
{
    static u8 other;
    kind = tile_at(left);
    other = tile_at(right);
    if (other > kind) kind = other;
}

static void steer(void)
{
    if (buttons & BUTTON_RIGHT) {
        facing_left = 0;
        if ((u8)speed_x != RUN_SPEED) speed_x += ACCELERATION;
    } else if (buttons & BUTTON_LEFT) {
        facing_left = 1;
        if ((u8)speed_x != (u8)-RUN_SPEED) speed_x -= ACCELERATION;
    } else if (speed_x & 0x80) {
        speed_x += ACCELERATION;
    } else if (speed_x) {
        speed_x -= ACCELERATION;
    }
}

static void move_across(void)
{
    static u8 before;
    step = fraction_x + (u8)speed_x + 128; /* the bias keeps the shift unsigned */
    fraction_x = step & 15;
    step >>= 4;
    before = hero_x;
    hero_x += step;
    hero_x -= 8;
    if (speed_x & 0x80) {
        if (hero_x > before) {
            --room_x;
            enter_room();
        }
        find_sides();
        target = left;
    } else {
        if (hero_x < before) {
            ++room_x;
            enter_room();
        }
        find_sides();
        target = right;
    }
    probe_y = hero_y + (FEET - 1);
    kind = tile_at(target);
    if (kind < FIRST_WALL) {
        probe_y = hero_y - HEAD;
        kind = tile_at(target);
        if (kind < FIRST_WALL) return;
    }
    if (kind == TILE_BOULDER) start_swing();
    hero_x = speed_x & 0x80 ? (target | 15) + 1 + HALF_WIDTH : (target & 0xF0) - HALF_WIDTH;
    speed_x = fraction_x = 0;
    find_sides();
}

static void move_up_or_down(void)
{
    static u8 old_feet;
    step = fraction_y + (u8)speed_y + 128;
    fraction_y = step & 15;
    step >>= 4;
    old_feet = hero_y + (FEET - 1);
    hero_y += step;
    hero_y -= 8;
    if (speed_y & 0x80) {
        probe_y = hero_y - HEAD;
        probe_sides();
        if (kind >= FIRST_WALL) {
            hero_y = (probe_y | 15) + 1 + HEAD;
            speed_y = 0;
        }
    } else {
        probe_y = hero_y + FEET;
        probe_sides();
        /* Ledges and the tops of ladders hold only feet that come from above. */
        if (kind >= FIRST_FLOOR && (u8)(probe_y & 0xF0) > old_feet && (stance != ON_LADDER || kind != TILE_LADDER_TOP)) {
            hero_y = (probe_y & 0xF0) - FEET;
            speed_y = fraction_y = 0;
            stance = ON_GROUND;
        }
    }
    if (hero_y < ROOM_TOP) {
        hero_y += ROOM_BOTTOM - ROOM_TOP;
        --room_y;
        enter_room();
    } else if (hero_y >= ROOM_BOTTOM) {
        hero_y -= ROOM_BOTTOM - ROOM_TOP;
        ++room_y;
        enter_room();
    }
}

static u8 __fastcall__ ladder_at(u8 y)
{
    probe_y = y;
    kind = tile_at(hero_x);
    return kind == TILE_LADDER || kind == TILE_LADDER_TOP;
}

static void grab_ladder(void)
{
    if (!ladder_at(hero_y + (buttons & BUTTON_UP ? FEET - 1 : FEET))) return;
    hero_x = (hero_x & 0xF0) | 8;
    speed_x = 0;
    stance = ON_LADDER;
}

static void climb(void)
{
    speed_y = buttons & BUTTON_UP ? -CLIMB_SPEED : buttons & BUTTON_DOWN ? CLIMB_SPEED : 0;
    if (speed_y) move_up_or_down();
    if (stance == ON_LADDER && !ladder_at(hero_y + (FEET - 1)) && !(buttons & BUTTON_DOWN && ladder_at(hero_y + FEET))) {
        stance = IN_AIR; /* off the top or the side */
        speed_y = 0;
    }
}

static void fall(void)
{
    if (speed_y & 0x80) speed_y += buttons & BUTTON_A ? GRAVITY : GRAVITY_WITHOUT_A;
    else if ((u8)speed_y < FALL_SPEED) speed_y += GRAVITY;
    move_up_or_down();
}

static void check_footing(void)
{
    probe_y = hero_y + FEET;
    if (tile_at(hero_x) >= FIRST_FLOOR) {
        remember_ground();
        return;
    }
    probe_sides();
    if (kind < FIRST_FLOOR) stance = IN_AIR;
}

static void touch_tile(void)
{
    probe_y = hero_y;
    kind = tile_at(hero_x);
    if (kind < TILE_SPIKES) return;
    switch (kind) {
    case TILE_SPIKES:
        if (!(hero_y & 12) || shield_timer) return; /* they fill only the lower part of their tile */
        bounce_hero();
        lose_heart();
        break;
    case TILE_LAVA:
        burn();
        break;
    case TILE_GEM:
        remove_item();
        ++gems;
        add_score(10);
        play(SOUND_GEM);
        break;
    case TILE_HEART:
        remove_item();
        if (health < MAX_HEALTH) ++health;
        add_score(5);
        play(SOUND_PRIZE);
        break;
    case TILE_PICK:
        remove_item();
        gear |= GEAR_PICK;
        add_score(50);
        play(SOUND_PRIZE);
        break;
    case TILE_TREASURE:
        hero_x = (hero_x & 0xF0) - 8; /* beside the chest, so that both can be seen */
        hero_y = (hero_y & 0xF0) | 8;
        facing_left = 0;
        add_score(100 + health * 20);
        play(SOUND_PRIZE);
        set_mode(MODE_CHEERING);
    }
}

void update_hero(void)
{
    if (shield_timer) --shield_timer;
    if (stun_timer) {
        --stun_timer;
        return;
    }
    if (pressed & BUTTON_B) start_swing();
    if (swing_timer) swing();

    if (stance != IN_AIR) ledge_grace = GRACE_FRAMES;
    else if (ledge_grace) --ledge_grace;
    if (pressed & BUTTON_A) jump_grace = GRACE_FRAMES;
    else if (jump_grace) --jump_grace;

    if (jump_grace && ledge_grace) {
        jump_grace = ledge_grace = 0;
        speed_y = -JUMP_SPEED;
        stance = IN_AIR;
        play(SOUND_JUMP);
    } else if (buttons & (BUTTON_UP | BUTTON_DOWN) && (stance == ON_LADDER || !(speed_y & 0x80))) {
        grab_ladder();
    }

    if (stance != ON_LADDER || !(buttons & (BUTTON_UP | BUTTON_DOWN))) steer();
    if (speed_x) move_across();
    else find_sides();

    if (stance == ON_GROUND) check_footing();
    else if (stance == IN_AIR) fall();
    else climb();
    touch_tile();
}

/* The hero is two pictures, one over the other, for six colours. */
void __fastcall__ draw_hero_as(u8 picture)
{
    kind = picture;
    sprite_x = hero_x;
    sprite_y = hero_y;
    sprite_flags = 0;
    if (kind == PICTURE_CLIMB ? hero_y & 8 : facing_left) sprite_flags = MIRRORED;
    put_sprite(kind);
    ++sprite_flags;
    put_sprite(kind + 4);
}

void draw_hero(void)
{
    static const u8 run_cycle[] = {PICTURE_STRIDE, PICTURE_PASS, PICTURE_PUSH, PICTURE_PASS};
    if (shield_timer) {
        if (shield_timer > SHIELD_FRAMES - 16) {
            draw_hero_as(PICTURE_HURT);
            return;
        }
        if ((shield_timer & 6) == 6) return;
    }
    if (swing_timer) {
        draw_hero_as(PICTURE_SWING);
        sprite_x = facing_left ? hero_x - 12 : hero_x + 12;
        sprite_flags |= 3;
        if ((u8)(hero_x - 12) < 232) put_sprite(swing_timer > SWING_FRAMES - 5 ? PICTURE_PICK_RAISED : PICTURE_PICK_STRUCK);
    } else if (stance == IN_AIR) {
        draw_hero_as(PICTURE_JUMP);
    } else if (stance == ON_LADDER) {
        draw_hero_as(PICTURE_CLIMB);
    } else if (speed_x) {
        step = (hero_x >> 3) & 3;
        draw_hero_as(run_cycle[step]);
    } else {
        draw_hero_as(PICTURE_STAND);
    }
}
