/* Walking about, and what comes of it: doors, people, ambushes and events. */

#include "meadow.h"

#define STARTER_LEVEL 5
#define STARTING_MONEY 3000
#define DOZEL_LEVEL 5
#define DOZEL_PRICE 500
#define CHEST_COINS 500
#define SCOUT_PRIZE 300
#define LEADER_PRIZE 1000
#define AMBUSH_CHANCE 43 /* In 256. */

/* A step that ends in a change of scene is hurried, so that both fit in an agent's 24 frames. */
enum { STROLL = 1, HURRY = 2 };

/* In the order of the facings. */
static const i8 steps_x[] = {0, 0, -1, 1};
static const i8 steps_y[] = {1, -1, 0, 0};

static u8 rest_map, rest_x, rest_y;

static bool happened(u8 event) {
    return events[event >> 3] & (1 << (event & 7));
}

static void note(u8 event) {
    events[event >> 3] |= 1 << (event & 7);
}

static void locate_hero(void) {
    const Map *map = maps + map_id;
    if (map->area != area || (u8)(hero_x - map->x) >= map->width || (u8)(hero_y - map->y) >= map->height) {
        map_id = 0;
        for (map = maps;; map++, map_id++) {
            if (map->area == area && (u8)(hero_x - map->x) < map->width && (u8)(hero_y - map->y) < map->height) break;
        }
        map_width = map->width / 2;
        map_height = map->height / 2;
        if (map_id == MAP_VILLAGE) note(EVENT_LEFT_HOME);
        if (map_id == MAP_TRAIL) note(EVENT_REACHED_TRAIL);
        if (map_id == MAP_LAKESIDE) note(EVENT_REACHED_LAKESIDE);
        if (map_id == MAP_TOWN) note(EVENT_REACHED_TOWN);
    }
    map_x = hero_x - map->x;
    map_y = hero_y - map->y;
}

static void go_to(const Area *destination, u8 x, u8 y) {
    fade_out();
    area = destination;
    hero_x = x;
    hero_y = y;
    locate_hero();
    draw_view();
    fade_in();
}

static void rest(void) {
    heal_party();
    rest_map = map_id;
    rest_x = hero_x;
    rest_y = hero_y;
}

static void leave_battle(u8 outcome) {
    battle_kind = BATTLE_NONE;
    if (outcome == LOST) {
        heal_party();
        set_money(money() / 2);
        facing = FACING_DOWN;
        go_to(maps[rest_map].area, rest_x, rest_y);
    } else {
        go_to(area, hero_x, hero_y);
    }
}

static const Thing *thing_at(u8 x, u8 y) {
    for (const Thing *thing = area->things; thing->x != END; thing++) {
        if (thing->x == x && thing->y == y) return thing;
    }
    return 0;
}

static bool beaten(const Thing *trainer) {
    return happened(trainer->role == ROLE_LEADER ? EVENT_BEAT_LEADER : EVENT_BEAT_SCOUT);
}

/* Who watches this cell, unless they have been beaten. */
static const Thing *challenger(u8 x, u8 y) {
    while (kind_at(x, y) == CELL_WATCHED) y--;
    const Thing *trainer = thing_at(x, y);
    return beaten(trainer) ? 0 : trainer;
}

static void face_trainer(const Thing *trainer) {
    say(trainer->words);
    u8 outcome = fight_trainer(trainer->role);
    bool won_badge = outcome == WON && trainer->role == ROLE_LEADER;
    if (outcome == WON) {
        note(won_badge ? EVENT_BEAT_LEADER : EVENT_BEAT_SCOUT);
        set_money(money() + (won_badge ? LEADER_PRIZE : SCOUT_PRIZE));
    }
    if (won_badge) badges |= THORN_BADGE;
    leave_battle(outcome);
    if (won_badge) say("Well fought! You\nhave earned the\nTHORN BADGE.");
}

static void haggle(const Thing *seller) {
    if (happened(EVENT_BOUGHT_DOZEL)) {
        say("It only sleeps?\nSorry, friend.\nNo refunds!");
    } else if (ask(seller->words)) {
        if (money() < DOZEL_PRICE) {
            say("Come back when\nyou have 500.");
            return;
        }
        set_money(money() - DOZEL_PRICE);
        join_party(DOZEL, DOZEL_LEVEL);
        note(EVENT_BOUGHT_DOZEL);
        say("DOZEL joins your\nparty. It is fast\nasleep.");
    }
}

static void talk(void) {
    const Thing *thing = thing_at(hero_x + steps_x[facing >> 2], hero_y + steps_y[facing >> 2]);
    if (!thing) return;
    switch (thing->role) {
    case ROLE_PARENT:
        note(EVENT_MET_PARENT);
        /* Falls through. */
    case ROLE_HEALER:
        rest();
        /* Falls through. */
    case ROLE_TALK:
        say(thing->words);
        break;
    case ROLE_SELLER:
        haggle(thing);
        break;
    case ROLE_BOX:
        use_box();
        break;
    case ROLE_CHEST:
        if (happened(EVENT_OPENED_CHEST)) {
            say("The chest is\nempty.");
        } else {
            note(EVENT_OPENED_CHEST);
            set_money(money() + CHEST_COINS);
            say(thing->words);
        }
        break;
    case ROLE_SCOUT:
    case ROLE_LEADER:
        if (beaten(thing)) say("That was a good\nbattle. The meadow\nis yours to roam.");
        else face_trainer(thing);
        break;
    }
}

/* False if the way is blocked. */
static bool walk(u8 buttons) {
    u8 way = buttons & PAD_DOWN ? 0 : buttons & PAD_UP ? 1 : buttons & PAD_LEFT ? 2 : 3;
    i8 dx = steps_x[way], dy = steps_y[way];
    u8 x = hero_x + dx, y = hero_y + dy, kind = kind_at(x, y);
    facing = way << 2;
    if (facing == FACING_DOWN && kind_at(hero_x, hero_y) == CELL_MAT) {
        slide(dx, dy, HURRY);
        go_to(OUTDOORS, area->door_x, area->door_y + 1);
    } else if (kind == CELL_DOOR) {
        const Area *room = maps[thing_at(x, y)->leads_to].area;
        slide(dx, dy, HURRY);
        go_to(room, room->mat_x, room->mat_y);
    } else if (kind == CELL_SOLID) {
        return false;
    } else {
        const Thing *trainer = kind == CELL_WATCHED ? challenger(x, y) : 0;
        bool ambush = kind == CELL_GRASS && random() < AMBUSH_CHANCE;
        slide(dx, dy, trainer || ambush ? HURRY : STROLL);
        locate_hero();
        if (trainer) face_trainer(trainer);
        if (ambush) leave_battle(fight_wild());
    }
    return true;
}

void explore(void) {
    static u8 blocked; /* A direction that is held against a wall is tried only once. */
    join_party(CLOVIT, STARTER_LEVEL);
    set_money(STARTING_MONEY);
    go_to(maps[START_MAP].area, START_X, START_Y);
    rest();
    for (;;) {
        u8 button = pressed ? take_press() : 0;
        u8 directions = (button ? button : held) & PAD_DIRECTIONS;
        if (directions && (button || directions != blocked)) {
            blocked = 0;
            if (walk(directions)) continue;
            blocked = directions;
            place_figures();
        } else if (button == PAD_A) {
            talk();
        } else if (button == PAD_START) {
            show_party();
        }
        stir_water();
        next_frame();
    }
}
