/* What the parts of the game share. cc65 makes quick code only from global bytes, so few functions take arguments. */

#include "data.h" /* made by tools/convert.py: TILE_, ENEMY_, PICTURE_ and SCREEN_ names, and the map's size */

typedef unsigned char u8;
typedef signed char s8;

#define BUTTON_A 0x01
#define BUTTON_B 0x02
#define BUTTON_SELECT 0x04
#define BUTTON_START 0x08
#define BUTTON_UP 0x10
#define BUTTON_DOWN 0x20
#define BUTTON_LEFT 0x40
#define BUTTON_RIGHT 0x80

enum { MODE_TITLE, MODE_PLAY, MODE_PAUSED, MODE_DYING, MODE_GAME_OVER, MODE_CHEERING, MODE_VICTORY };
enum { ON_GROUND, IN_AIR, ON_LADDER };
enum { SOUND_JUMP, SOUND_GEM, SOUND_PRIZE, SOUND_HURT, SOUND_LOST, SOUND_SWING, SOUND_SMASH };

/* Tile kinds are ordered so that each test is one comparison. */
#define FIRST_FLOOR TILE_LEDGE
#define FIRST_WALL TILE_BOULDER

#define GEAR_PICK 1
#define MAX_HEALTH (trial ? 3 : 5)
#define ENEMY_SLOTS 4
#define ITEM_SLOTS 8
#define ROOM_TOP 32 /* the status line is above */
#define ROOM_BOTTOM 240
#define MIRRORED 0x40 /* in sprite_flags, whose low bits are the palette */
#define BEHIND 0x20

struct RoomInfo {
    u8 palettes[16];
    u8 chr_bank;
    u8 start_cell;
    u8 item_count;
    u8 item_cells[ITEM_SLOTS];
    u8 enemy_kinds[ENEMY_SLOTS];
    u8 enemy_cells[ENEMY_SLOTS];
};

/* ram.inc */
extern u8 probe_y, cell, slot, sprite_x, sprite_y, sprite_flags, hud_changed, erase_count, frame_count;
extern u8 mode, trial, mode_timer, buttons, pressed, room, room_x, room_y;
extern u8 hero_x, hero_y, stance, facing_left, fraction_x, fraction_y;
extern s8 speed_x, speed_y;
extern u8 shield_timer, stun_timer, swing_timer, ledge_grace, jump_grace;
extern u8 safe_x, safe_y, safe_room_x, safe_room_y;
extern u8 enemy_kind[], enemy_x[], enemy_y[], enemy_step[], enemy_timer[], enemy_home_y[];
extern u8 tiles[], hud[], erase_queue[];
extern struct RoomInfo room_info;
extern u8 health, gear, gems, score[], taken[], beaten[], visited[];

/* data.s */
extern const u8 room_map[];

/* machine.s */
void next_frame(void);
void __fastcall__ fetch_room(u8 index);
u8 __fastcall__ tile_at(u8 x);
void __fastcall__ put_sprite(u8 picture);
void __fastcall__ play(u8 sound);

/* main.c */
void __fastcall__ set_mode(u8 next);

/* world.c */
extern const u8 bits[];
void clear_progress(void);
void enter_room(void);
void remove_item(void);
void __fastcall__ add_score(u8 tens);
void update_hud(void);

/* hero.c */
void place_hero(void);
void update_hero(void);
void hurt_hero(void);
void bounce_hero(void);
void draw_hero(void);
void __fastcall__ draw_hero_as(u8 picture);

/* enemies.c */
void spawn_enemies(void);
void update_enemies(void);
