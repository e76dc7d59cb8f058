#include <stdbool.h>

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned int u16;

#include "data.h"
#include "hardware.h"
#include "ram.h"

/* data.c, which tools/convert.py writes */

#define END 0xFF
enum { CELL_SOLID, CELL_OPEN, CELL_GRASS, CELL_DOOR, CELL_MAT, CELL_WATCHED };
enum { ROLE_TALK, ROLE_PARENT, ROLE_HEALER, ROLE_SELLER, ROLE_BOX, ROLE_CHEST, ROLE_SCOUT, ROLE_LEADER, ROLE_DOOR };
enum { TILE_WATER = 0, TILE_FRAME = 8, TILE_BAR = 16, TILE_SCENERY = 128 };

typedef struct {
    const u8 *tiles, *corners, *kinds;
    u8 tile_count;
} Scenery;

/* A list of things or figures ends with an x of END. Ducks come first among the figures. */
typedef struct {
    u8 x, y, role, leads_to;
    const char *words;
} Thing;

typedef struct {
    u8 x, y, tile, drift;
} Figure;

/* All that scrolls as one: the outdoors, or a room. A room's door is in the outdoors' coordinates. */
typedef struct {
    const Scenery *scenery;
    const u8 *const *rows;
    const Thing *things;
    const Figure *figures;
    u8 width, height, border, mat_x, mat_y, door_x, door_y;
} Area;

typedef struct {
    const Area *area;
    u8 x, y, width, height;
} Map;

extern const u8 font_tiles[], ripple_tiles[], figure_tiles[], creature_tiles[], title_tiles[], title_screen[];
extern const u8 title_tile_count;
extern const Map maps[];
#define OUTDOORS (maps[MAP_VILLAGE].area)

/* machine.s */

void copy_sprites(void);
void copy_row(u8 *to, const u8 *from);
void copy_tile(u8 *to, const u8 *from);
void copy_cells(u8 count);

/* main.c */

extern volatile u8 held, pressed, frames;
u8 take_press(void);
u8 wait_press(void);
u8 random(void);

/* video.c */

typedef struct {
    u8 *to;
    const u8 *corners;
} QueuedCell;

extern QueuedCell cell_queue[];
extern u8 cells_queued, scroll_x, scroll_y, window_top;
extern bool view_changed;
extern u8 *tile_to;
extern const u8 *tile_from;
void next_frame(void);
void fade_out(void);
void fade_in(void);
void flinch(void);
void load_tiles(u8 *to, const u8 *from, u8 count);

/* page.c */

#define TEXT_ROWS 6
extern u8 page[ROWS][COLUMNS];
void clear_rows(u8 first, u8 count);
void draw_frame(u8 first, u8 count);
void move_pen(u8 x, u8 y);
void print(const char *words);
void print_number(u16 number);
void print_health(u8 hp, u8 max_hp);
void send_rows(u8 first, u8 count);
void open_page(u8 rows, u8 new_mode);
void close_page(void);
u8 wait_to_close(void);
void say(const char *words);
bool ask(const char *words);

/* view.c */

extern const Area *area;
extern u8 hero_x, hero_y;
u8 kind_at(u8 x, u8 y);
void place_figures(void);
void draw_view(void);
void slide(i8 dx, i8 dy, u8 pace);
void stir_water(void);

/* world.c */

void explore(void);

/* party.c */

typedef struct {
    const char *name;
    u8 base_hp, hp_per_level;
} Species;

extern const Species species[];
u8 full_hp(u8 kind, u8 level);
void join_party(u8 kind, u8 level);
void heal_party(void);
Creature *first_standing(void);
u16 money(void);
void set_money(u16 coins);
void show_party(void);
void use_box(void);

/* battle.c */

enum { FLED, WON, LOST };
u8 fight_wild(void);
u8 fight_trainer(u8 role);
