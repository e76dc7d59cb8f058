/* What is seen of the world: cells, figures, ducks and ripples. */

#include "meadow.h"

#define CELL 16
#define VIEW_WIDTH 10
#define VIEW_HEIGHT 9
#define HERO_CELL 4 /* Across and down from the corner of the view. */
#define HERO_LEFT (HERO_CELL * CELL + SPRITE_LEFT)
#define HERO_TOP (HERO_CELL * CELL - 4 + SPRITE_TOP)
#define STRIDE 4 /* From a standing figure's tiles to the striding one's. */
#define WATER_TILES 8
#define PHASES 8
#define MOST_DUCKS 4

typedef struct {
    u8 offset, wait;
    bool rightward, near;
} Duck;

const Area *area;
u8 hero_x, hero_y; /* In the area, and not in the map. */

static const u8 *const *rows;
static const u8 *corners;
static u8 width, height, border;
static Sprite *next_sprite;
static u8 sprites_used;
static i8 slid_x, slid_y;
static bool other_foot, outdoors;
static Duck ducks[MOST_DUCKS];
static u8 water_clock, ripple_times[WATER_TILES], ripple_phases[WATER_TILES];

/* Co-prime, so that the water as a whole takes years to repeat. */
static const u8 ripple_periods[WATER_TILES] = {17, 19, 23, 25, 27, 29, 31, 37};
static const u8 duck_waits[MOST_DUCKS] = {2, 3, 3, 2};

static u8 cell_at(u8 x, u8 y) {
    return x < width && y < height ? rows[y][x] : border;
}

u8 kind_at(u8 x, u8 y) {
    return area->scenery->kinds[cell_at(x, y)];
}

/* The background map holds 16 x 16 cells, and the area wraps round it. */
static void queue_line(u8 x, u8 y, bool across) {
    static QueuedCell *entry;
    entry = cell_queue;
    cells_queued = across ? VIEW_WIDTH : VIEW_HEIGHT;
    for (u8 count = cells_queued; count; count--) {
        entry->to = BACKGROUND_MAP + ((u16)(y & 15) << 6) + (u8)((x & 15) << 1);
        entry->corners = corners + ((u16)cell_at(x, y) << 2);
        entry++;
        if (across) x++;
        else y++;
    }
}

static void put_figure(u8 x, u8 y, u8 tile, u8 flags) {
    u8 *field = (u8 *)next_sprite;
    if (flags) tile += 2;
    *field++ = y;
    *field++ = x;
    *field++ = tile;
    *field++ = flags;
    *field++ = y;
    *field++ = x + 8;
    *field++ = tile ^ 2;
    *field = flags;
    next_sprite += 2;
}

static void place_hero(bool striding) {
    u8 tile = facing == FACING_DOWN ? FIGURE_HERO_DOWN : facing == FACING_UP ? FIGURE_HERO_UP : FIGURE_HERO_LEFT;
    bool flipped = facing == FACING_RIGHT || (facing < FACING_LEFT && striding && other_foot);
    next_sprite = shadow_oam;
    put_figure(HERO_LEFT, HERO_TOP, striding ? tile + STRIDE : tile, flipped ? FLIP_X : 0);
}

/* Lists the figures that are in view, or that one step could bring into view. */
static void place_others(void) {
    static const Figure *figure;
    static Duck *duck;
    next_sprite = shadow_oam + 2;
    duck = ducks;
    for (figure = area->figures; figure->x != END; figure++) {
        u8 across = figure->x - hero_x, down = figure->y - hero_y;
        bool near = (u8)(across + 8) < 15 && (u8)(down + 5) < 12;
        if (figure->drift) (duck++)->near = near;
        if (!near) continue;
        u8 x = HERO_LEFT + (u8)(across * CELL) - slid_x, y = HERO_TOP + (u8)(down * CELL) - slid_y;
        if (page_open && y > window_top) continue; /* Sprites would be drawn over the text. */
        if (figure->drift) put_figure(x + duck[-1].offset, y, figure->tile, duck[-1].rightward ? FLIP_X : 0);
        else put_figure(x, y, figure->tile, 0);
    }
    u8 used = next_sprite - shadow_oam;
    while (sprites_used > used) shadow_oam[--sprites_used].y = 0;
    sprites_used = used;
    view_changed = true;
}

void place_figures(void) {
    place_hero(false);
    place_others();
}

/* Draws everything, with the LCD off. */
void draw_view(void) {
    const Scenery *scenery = area->scenery;
    rows = area->rows;
    width = area->width;
    height = area->height;
    border = area->border;
    corners = scenery->corners;
    outdoors = area == OUTDOORS;
    load_tiles(HIGH_TILES, scenery->tiles, scenery->tile_count);
    for (u8 row = 0; row < VIEW_HEIGHT; row++) {
        queue_line(hero_x - HERO_CELL, hero_y - HERO_CELL + row, true);
        copy_cells(cells_queued);
    }
    cells_queued = 0;
    scroll_x = (hero_x - HERO_CELL) * CELL;
    scroll_y = (hero_y - HERO_CELL) * CELL;
    close_page();
}

/* Walks the hero one cell, at 1 or 2 pixels a frame. */
void slide(i8 dx, i8 dy, u8 pace) {
    static i8 step_x, step_y;
    u8 left = hero_x - HERO_CELL, top = hero_y - HERO_CELL;
    if (dx) queue_line(dx < 0 ? left - 1 : left + VIEW_WIDTH, top, false);
    else queue_line(left, dy < 0 ? top - 1 : top + VIEW_HEIGHT, true);
    step_x = pace == 1 ? dx : dx + dx;
    step_y = pace == 1 ? dy : dy + dy;
    other_foot = !other_foot;
    place_hero(true);
    for (walk_counter = CELL; walk_counter; walk_counter -= pace) {
        if (walk_counter == CELL / 2 - 2) place_hero(false);
        scroll_x += step_x;
        scroll_y += step_y;
        slid_x += step_x;
        slid_y += step_y;
        u8 *field = (u8 *)(shadow_oam + 2);
        for (u8 count = sprites_used - 2; count; count--, field += sizeof(Sprite) - 1) {
            *field++ -= step_y;
            *field -= step_x;
        }
        view_changed = true;
        stir_water();
        next_frame();
    }
    slid_x = slid_y = 0;
    hero_x += dx;
    hero_y += dy;
    place_others();
}

static void drift(u8 number) {
    Duck *duck = ducks + number;
    if (++duck->wait < duck_waits[number]) return;
    duck->wait = 0;
    if (duck->offset == (duck->rightward ? area->figures[number].drift : 0)) duck->rightward = !duck->rightward;
    else duck->offset += duck->rightward ? 1 : -1;
    if (duck->near) place_others();
}

/* Each frame is the turn of one water tile, and every other frame also of one duck. */
void stir_water(void) {
    if (!outdoors) return;
    u8 turn = ++water_clock & (WATER_TILES - 1);
    u8 time = ripple_times[turn] + PHASES;
    if (time >= ripple_periods[turn]) {
        time -= ripple_periods[turn];
        u8 picture = (u8)(turn * PHASES) + (++ripple_phases[turn] & (PHASES - 1));
        tile_from = ripple_tiles + (u16)picture * TILE_BYTES;
        tile_to = LOW_TILES + (u8)((TILE_WATER + turn) * TILE_BYTES);
    }
    ripple_times[turn] = time;
    if (turn & 1) drift(turn >> 1);
}
